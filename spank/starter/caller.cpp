#include "spank/starter/caller.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/protocol/local.hpp"
#include "debugger_stop/protocol/stepd.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {
namespace {

/// Our parent first.
std::vector<pid_t> ancestors() {
    std::vector<pid_t> found;
    for (pid_t process = getppid(); process > 1; process = ProcessStatus::of(process).parent)
        found.push_back(process);
    return found;
}

bool is_readable_in_time(const Fd& fd) {
    pollfd readable{fd.get(), POLLIN, 0};
    return poll(&readable, 1, static_cast<int>(launch_timeout.count())) > 0;
}

/// Open MPI sends our own to /dev/null.
Fd standard_error_of(pid_t process) {
    Fd same(descriptor_through(Process(process).pidfd(), STDERR_FILENO));
    // Yama allows only a second description of the file, which has an offset of its own.
    if (same) return same;
    return Fd(
        check(open(fmt::format("/proc/{}/fd/2", process).c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC),
              "cannot open mpirun's standard error"));
}

void start_coordinator(pid_t mpirun, const OptionValues& request) {
    const char* step = std::getenv("SLURM_STEP_ID");
    const Fd errors = standard_error_of(mpirun);
    Pipe ready;
    Child({.arguments = {host::installed_path(COORDINATOR_PATH), std::to_string(mpirun),
                         step != nullptr ? step : std::to_string(StepId::batch),
                         request.site_timeout != nullptr ? request.site_timeout : ""},
           .descriptors = {Child::dev_null, Child::dev_null, errors.get(), ready.write_end.get(),
                           Child::dev_null}})
        .wait();
    ready.write_end = {};
    is_readable_in_time(ready.read_end);
}

std::optional<Contact> ask_for_contact(pid_t followed) {
    const Fd coordinator = connect_to_coordinator(followed);
    if (!coordinator) return std::nullopt;
    Contact contact{};
    if (!is_readable_in_time(coordinator) || !stepd::receive_all(coordinator.get(), &contact))
        throw Error("the coordinator of mpirun's ranks does not answer");
    return contact;
}

}  // namespace

std::optional<Contact> contact_for_daemons(const OptionValues& request) {
    const std::string command_line = command_line_of(getpid());
    if (std::ranges::none_of(split(command_line, {"\0", 1}), is_launchers_daemon) ||
        !launcher_run_by(getppid()))
        return std::nullopt;
    for (const pid_t process : ancestors()) {
        if (const auto contact = ask_for_contact(process)) return contact;
    }
    start_coordinator(getppid(), request);
    if (const auto contact = ask_for_contact(getppid())) return contact;
    throw Error("the coordinator of mpirun's ranks did not start");
}

bool is_started_by_a_tool() {
    const std::vector<pid_t> above = ancestors();
    return std::ranges::any_of(numbers_in_folder("/proc"), [&](pid_t process) {
        if (process == getpid() || file_name(executable_of(process)) != "srun") return false;
        const pid_t tracer = ProcessStatus::of(process).tracer;
        return tracer != 0 && std::ranges::contains(above, ProcessStatus::of(tracer).process);
    });
}

}  // namespace debugger_stop
