#include "sdebug/agent/installation.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/slurm/side_step.hpp"

namespace debugger_stop {
namespace {

std::string ask_srun(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "srun");
    return run_to_end(std::move(arguments), environment_for_srun()).output;
}

/// Joined into one, or empty.
std::string lines_with(std::string_view part, std::string_view text) {
    auto lines = split(text, "\n");
    std::erase_if(lines, [&](std::string_view line) { return !line.contains(part); });
    return fmt::format("{}", fmt::join(lines, "; "));
}

/// Empty if one copy of the plugin is loaded.
std::string fault_in_loading() {
    const std::string help = ask_srun({"--help"});
    if (!lines_with("\"debugger-stop\" provided by both", help).empty())
        return "plugstack.conf names two installations of it; remove one";
    if (!lines_with("--debugger-stop", help).empty()) return "";
    if (const std::string lines = lines_with("debugger_stop.so", help); !lines.empty())
        return lines + "; install the plugin at that path, built for this release of Slurm";
    if (const std::string lines = lines_with("spank: ", help); !lines.empty())
        return lines + "; mend that file";
    return "Slurm does not load it; plugstack.conf, beside slurm.conf, must include debugger-stop.conf, "
           "and that must have the plugin's path: see debugger-stop(8). Until then, sdebug run and sdebug "
           "watch stand in for srun's --debugger options";
}

/// These options make srun load the starter and read the site's arguments. Then it refuses the last of them,
/// before it has troubled the controller.
std::string fault_in_use() {
    std::string answer = ask_srun({"--test-only", "--debugger-crash=stop", "--debugger-ranks=0", "true"});
    answer.resize(std::min(answer.size(), answer.find("debugger-stop: --debugger-ranks")));
    return lines_with("debugger-stop: ", answer);
}

}  // namespace

bool is_a_users_installation() {
    struct stat us{};
    return stat("/proc/self/exe", &us) == 0 && us.st_uid != 0;
}

Finding check_plugin() try {
    if (is_a_users_installation()) {
        return {
            "plugin", Finding::Grade::note,
            "a user's own installation has none. Every sdebug command works without it: sdebug run stops "
            "ranks at exec, and sdebug watch reports crashes and hangs. The plugin would add srun's "
            "--debugger options, reports from a rank's first instruction on, and the process table for other "
            "debuggers"};
    }
    std::string fault = fault_in_loading();
    if (fault.empty()) fault = fault_in_use();
    if (!fault.empty()) return {"plugin", Finding::Grade::fault, fault};
    return {"plugin", Finding::Grade::ok, "loads in " + lines_with("slurm", ask_srun({"--version"}))};
} catch (const std::exception& error) {
    return {"plugin", Finding::Grade::fault, fmt::format("{}; install Slurm's commands", error.what())};
}

Finding check_kernel() {
    const Fd us(open_pidfd(getpid()));
    if (!us || !signal_pidfd(us.get(), 0)) {
        return {
            "kernel", Finding::Grade::fault,
            fmt::format("{}: {}; Linux has it from 5.3 on, and a container's seccomp filter must allow it",
                        us ? "pidfd_send_signal" : "pidfd_open", std::strerror(errno))};
    }
    if (!Fd(descriptor_through(us.get(), us.get()))) {
        return {"kernel", Finding::Grade::note,
                fmt::format("pidfd_getfd: {}; Linux has it from 5.6 on. Without it, a look at a rank may cut "
                            "short a call that waits on a socket",
                            std::strerror(errno))};
    }
    return {"kernel", Finding::Grade::ok, "it has pidfds"};
}

Finding check_program(const std::string& name, std::string_view need) try {
    const std::string version = lines_with("GNU " + name, run_to_end({name, "--version"}).output);
    return {name, Finding::Grade::ok, version.empty() ? "runs" : version};
} catch (const std::exception& error) {
    return {name, Finding::Grade::fault, fmt::format("{}; install it: {}", error.what(), need)};
}

}  // namespace debugger_stop
