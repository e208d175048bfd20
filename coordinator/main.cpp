// debugger-stop-coordinator: see protocol/coordinator.hpp.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "coordinator/coordinator.hpp"
#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/protocol/coordinator.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {
namespace {

/// The script must not find a child that it has not started, and its signals are not meant for us.
void leave_the_script() {
    check(daemon(1, 1), "cannot go into the background");
    const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    dup2(nothing.get(), STDIN_FILENO);
    dup2(nothing.get(), STDOUT_FILENO);
    ignore_signals();
    raise_descriptor_limit();
}

/// Before its exec a task has slurmstepd's memory, and nobody may trace it. So the kernel is to stop it at
/// that exec, with the signal that it sends when a pipe's other end is closed. If we die first, there is
/// none.
void await_stop_at_exec(pid_t task, Fd& ready) {
    const Fd exec(coordinator::exec_pipe);
    if (struct stat file{}; fstat(exec.get(), &file) != 0 || !S_ISFIFO(file.st_mode)) return;
    check(fcntl(exec.get(), F_SETOWN, task), "fcntl");
    check(fcntl(exec.get(), F_SETSIG, SIGSTOP), "fcntl");
    check(fcntl(exec.get(), F_SETFL, O_ASYNC), "fcntl");
    ready = {};
    read_to_end(exec.get());
}

void coordinate(const char* pid, const char* step, const char* site_timeout) {
    leave_the_script();
    OptionValues request = OptionValues::from_variables(std::getenv);
    if (*site_timeout != '\0') request.site_timeout = site_timeout;
    const char* job = std::getenv("SLURM_JOB_ID");
    const StepId id{parse_number<std::uint32_t>(job != nullptr ? job : "").value_or(0),
                    parse_step(step).value()};
    slurm::initialize();
    const Settings settings = Settings::parse(request);
    const Process followed(parse_number<pid_t>(pid).value());
    Fd ready(coordinator::ready_pipe);
    await_stop_at_exec(followed.pid(), ready);
    try {
        Coordinator(settings, id, followed, std::move(ready)).run();
    } catch (...) {
        continue_if_stopped(followed);
        throw;
    }
}

}  // namespace
}  // namespace debugger_stop

int main(int argc, char** argv) try {
    if (argc != 4) throw debugger_stop::Error("only the plugin starts this program");
    debugger_stop::coordinate(argv[1], argv[2], argv[3]);
    return EXIT_SUCCESS;
} catch (const std::exception& error) {
    debugger_stop::host::complain(fmt::format("mpirun's ranks will not be watched: {}", error.what()));
    return EXIT_FAILURE;
}
