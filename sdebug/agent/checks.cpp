#include "sdebug/agent/checks.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/socket.hpp"
#include "sdebug/agent/installation.hpp"

namespace debugger_stop {
namespace {

using Grade = Finding::Grade;

Finding check_helper() {
    const std::string path = installed_beside_us("debugger-stop-helper");
    struct stat file{};
    if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || (file.st_mode & S_IXUSR) == 0) {
        return {"helper", Grade::fault, path + " is missing or not executable; install debugger-stop again"};
    }
    if (is_a_users_installation()) return {"helper", Grade::ok, path};
    if (file.st_uid != 0 || (file.st_mode & (S_IWGRP | S_IWOTH | S_ISUID | S_ISGID)) != 0) {
        return {"helper", Grade::fault, "root runs " + path + "; give it to root, with mode 0755"};
    }
    // The kernel starts a program that its user may not read as not dumpable.
    const std::string agent = installed_beside_us("sdebug-agent");
    if (stat(agent.c_str(), &file) == 0 && (file.st_uid != 0 || (file.st_mode & (S_IRGRP | S_IROTH)) != 0)) {
        return {"helper", Grade::fault,
                "it runs " + agent +
                    " outside a job's cgroups, where users must not attach to it; give that to root, with "
                    "mode 0711"};
    }
    // We have slurmd's bounding set.
    if (prctl(PR_CAPBSET_READ, CAP_SYS_PTRACE) == 0)
        return {"helper", Grade::fault, std::string(lacks_ptrace_capability)};
    return {"helper", Grade::ok, path};
}

Finding check_yama() {
    if (yama_scope() == 0) return {"yama", Grade::ok, "users may attach to their own processes"};
    return {"yama", yama_scope() == 1 ? Grade::note : Grade::fault, yama_obstacle()};
}

Finding check_way_back(std::uint16_t port) try {
    const char* address = std::getenv("SLURM_SRUN_COMM_HOST");
    connect_to_srun(address != nullptr ? address : "", port, launch_timeout);
    return {"network", Grade::ok, "srun's host can be reached"};
} catch (const std::exception& error) {
    return {"network", Grade::fault,
            fmt::format("{}; open SrunPortRange to the nodes, for users as well as for root", error.what())};
}

}  // namespace

Findings check_node(const CheckNode& check) {
    const Finding kernel = check_kernel();
    if (kernel.grade == Grade::fault) return {{kernel}};  // We could start no program.
    Findings all{{check_plugin(), check_helper(), kernel, check_yama(),
                  check_program("gdbserver", "sdebug gdb needs it on the nodes")}};
    if (!is_a_users_installation())
        all.findings.push_back(check_way_back(check.port));  // Only the plugin takes it.
    return all;
}

}  // namespace debugger_stop
