#include "spank/coordinator_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/protocol/coordinator.hpp"
#include "spank/job_environment.hpp"

namespace debugger_stop {
namespace {

constexpr int timeout_in_milliseconds = 5000;

[[noreturn]] void become_coordinator(int ready, int exec, std::uint32_t step, const Site& site,
                                     char** environment) {
    std::array<char, 16> task{};
    std::array<char, 16> step_number{};
    std::snprintf(task.data(), task.size(), "%d", getppid());
    std::snprintf(step_number.data(), step_number.size(), "%u", step);
    // First out of the way, so that putting one in its place cannot close the other.
    exec = fcntl(exec, F_DUPFD, coordinator::exec_pipe + 1);
    dup2(fcntl(ready, F_DUPFD, coordinator::exec_pipe + 1), coordinator::ready_pipe);
    dup2(exec, coordinator::exec_pipe);
    const Path program = installed_path(COORDINATOR_PATH);
    if (close_from(coordinator::exec_pipe + 1))
        execle(program.data(), program.data(), task.data(), step_number.data(),
               site.timeout != nullptr ? site.timeout : "", nullptr, environment);
    dprintf(STDERR_FILENO, "debugger-stop: mpirun's ranks will not be watched: %s: %s\n", program.data(),
            std::strerror(errno));
    _exit(EXIT_FAILURE);
}

}  // namespace

void start_coordinator(spank_t spank, const Site& site) {
    std::uint32_t step = 0;
    spank_get_item(spank, S_JOB_STEPID, &step);
    char** environment = environment_of_task(spank);

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    std::array<int, 2> ready{};
    std::array<int, 2> exec{};
    if (pipe2(ready.data(), O_CLOEXEC) != 0 || pipe2(exec.data(), O_CLOEXEC) != 0) return;
    const pid_t child = fork();
    if (child == 0) become_coordinator(ready[1], exec[0], step, site, environment);
    close(ready[1]);
    close(exec[0]);
    pollfd closed{ready[0], POLLIN, 0};
    if (child > 0) waitpid(child, nullptr, 0);  // The coordinator goes on in a child of its own.
    poll(&closed, 1, timeout_in_milliseconds);
    close(ready[0]);
}

}  // namespace debugger_stop
