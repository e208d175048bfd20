#include "stepd_helper/privileged/stop_at_exec.hpp"

#include <csignal>
#include <unordered_map>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/ptrace.hpp"
#include "debugger_stop/os/wait_status.hpp"

namespace debugger_stop {
namespace {

/// Returns whether the trace is over. A request fails only for a task that was killed, whose end is still to
/// come.
bool advance(const Process& task, WaitStatus status) {
    if (status.kind() == WaitStatus::Kind::ended) return true;
    if (status.event() == PTRACE_EVENT_EXEC) {
        if (!task.signal(SIGSTOP)) throw_errno("cannot stop task {}", task.pid());
        return ptrace_detach(task.pid());
    }
    // Until then it must behave as if untraced: its signals arrive, and a stop lasts until SIGCONT.
    if (status.kind() == WaitStatus::Kind::group_stop) {
        _PTRACE(PTRACE_LISTEN, task.pid(), 0, 0);
    } else {
        ptrace_resume(task.pid(), status.signal_to_pass());
    }
    return false;
}

void await_child_signal(Duration timeout) {
    const sigset_t child = signal_set({SIGCHLD});
    const timespec limit{timeout.count() / 1000, timeout.count() % 1000 * 1'000'000};
    sigtimedwait(&child, nullptr, &limit);
}

}  // namespace

void seize_until_exec(const Process& task, bool dies_with_us) {
    const unsigned options = PTRACE_O_TRACEEXEC | (dies_with_us ? PTRACE_O_EXITKILL : 0);
    if (_PTRACE(PTRACE_SEIZE, task.pid(), 0, options) == 0) return;
    const std::string cause = std::generic_category().message(errno);
    throw Error("task {} cannot be traced: {}", task.pid(),
                yama_scope() == 3 ? yama_obstacle() : cause + "; does something else trace it?");
}

void stop_all_at_exec(std::span<const Process> tasks, Duration period, const std::function<void()>& tick) {
    std::unordered_map<pid_t, const Process*> traced;
    for (const Process& task : tasks) traced[task.pid()] = &task;

    auto last_tick = std::chrono::steady_clock::now();
    while (!traced.empty()) {
        int status = 0;
        const pid_t pid = check(waitpid(-1, &status, __WALL | WNOHANG), "waitpid");
        if (pid == 0) {
            await_child_signal(period);
        } else if (advance(*traced.at(pid), WaitStatus(status))) {
            traced.erase(pid);
        }
        if (const auto now = std::chrono::steady_clock::now(); now - last_tick >= period) {
            last_tick = now;
            tick();
        }
    }
}

}  // namespace debugger_stop
