#include "debugger_stop/os/pause.hpp"

#include <csignal>
#include <set>

#include "debugger_stop/os/interrupted_call.hpp"
#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/ptrace.hpp"
#include "debugger_stop/os/wait_status.hpp"

namespace debugger_stop {
namespace {

/// The threads that we have attached to, and have yet to let go.
std::set<pid_t> attached;

/// Leaves the stop uncollected: the kernel then still has the signal in it, should we die before passing it
/// on.
std::optional<WaitStatus> await_stop(pid_t thread) {
    using Clock = std::chrono::steady_clock;
    const sigset_t child = signal_set({SIGCHLD});
    const auto deadline = Clock::now() + std::chrono::seconds(2);
    do {
        siginfo_t news{};
        if (waitid(P_PID, thread, &news, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) break;
        if (news.si_pid != 0) {
            return WaitStatus(news);
        }
        const timespec moment{0, 20'000'000};
        if (sigtimedwait(&child, nullptr, &moment) < 0 && ProcessStatus::of(thread).state == 'D') break;
    } while (Clock::now() < deadline);
    return std::nullopt;
}

/// The thread may have entered a call just before we asked it to stop.
void undo_interruption(pid_t thread, WaitStatus status) {
    if (status.kind() != WaitStatus::Kind::group_stop)
        resume_interrupted_call(thread, status.signal_to_pass());
}

}  // namespace

std::string pause_by_attaching(pid_t thread, const UseRegisters& look) {
    if (_PTRACE(PTRACE_SEIZE, thread, 0, 0) != 0) {
        const auto status = ProcessStatus::read(thread);
        if (!status || status->state == 'Z') return has_exited_reason;
        // A thread of ours that did not stop in time at an earlier look is still attached.
        if (status->tracer != getpid())
            return status->tracer != 0 || MemoryFile(thread) ? has_another_tracer
                                                             : "the kernel refuses access to it";
    }
    attached.insert(thread);
    _PTRACE(PTRACE_INTERRUPT, thread, 0, 0);
    const auto status = await_stop(thread);
    if (!status) return in_deep_sleep;
    const auto registers = processor::read_all_registers(thread);
    if (registers) {
        undo_interruption(thread, *status);
        look(*registers);
    }
    if (registers && ptrace_detach(thread, status->signal_to_pass())) {
        attached.erase(thread);
    } else {  // It has been killed.
        await_stop(thread);
        release_late_threads();
    }
    return registers ? "" : has_exited_reason;
}

bool has_late_threads() { return !attached.empty(); }

void release_late_threads() {
    std::erase_if(attached, [](pid_t thread) {
        // Collecting a thread's end hands it on to its parent.
        siginfo_t news{};
        if (waitid(P_PID, thread, &news, WSTOPPED | WEXITED | WNOHANG | __WALL) != 0) return true;
        if (news.si_pid == 0) return false;
        const WaitStatus status(news);
        if (status.kind() == WaitStatus::Kind::ended) return true;
        undo_interruption(thread, status);
        return ptrace_detach(thread, status.signal_to_pass());
    });
}

}  // namespace debugger_stop
