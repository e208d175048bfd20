#pragma once

#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/os/interrupted_call.hpp"

namespace debugger_stop {

/// Resumes one thread's interrupted calls, and sees to it that a restarted wait still times out.
///
/// The kernel does not tell how long the wait had lasted when it was first cut, so its timeout runs from
/// then. Until it returns, the thread is resumed with PTRACE_SYSCALL, which tells a later cut of the same
/// call from that of a new one. No argument is changed, so if we die the wait is at worst late.
class WaitTracker {
public:
    WaitTracker(EventLoop& loop, pid_t thread) : thread_(thread), alarm_(loop) {}

    /// At a PTRACE_EVENT_STOP, with `signal` 0, or at a signal-delivery-stop.
    void at_interruption(int signal);
    void at_call_stop();

    bool wants_call_stops() const { return stage_ == Stage::restarted || stage_ == Stage::waiting; }

private:
    using Clock = std::chrono::steady_clock;

    enum class Stage {
        none,
        restarted,  ///< It has yet to enter the call again.
        waiting,
        returned,  ///< The next interruption shows whether that was another cut.
    };

    void end();

    pid_t thread_;
    Stage stage_ = Stage::none;
    std::unique_ptr<RestartedWait> wait_;
    std::optional<Clock::time_point> deadline_;
    Timer alarm_;
};

}  // namespace debugger_stop
