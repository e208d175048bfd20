#include "debugger_stop/tracer/wait_tracker.hpp"

#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/ptrace.hpp"

namespace debugger_stop {

void WaitTracker::at_interruption(int signal) {
    if (stage_ != Stage::restarted) {
        const auto restarted = resume_interrupted_call(thread_, signal);
        if (!restarted) return end();
        wait_ = std::make_unique<RestartedWait>(*restarted);
        if (std::exchange(stage_, Stage::restarted) == Stage::none && wait_->timeout) {
            deadline_ = Clock::now() + *wait_->timeout;
            alarm_.after(std::chrono::ceil<Duration>(*wait_->timeout),
                         [thread = thread_] { _PTRACE(PTRACE_INTERRUPT, thread, 0, 0); });
        }
    } else if (signal != 0 && !ProcessStatus::of(thread_).ignores(signal)) {
        wait_->fail_with_eintr(thread_);
        return end();
    }
    if (deadline_ && Clock::now() >= *deadline_) {
        wait_->time_out(thread_);
        end();
    }
}

void WaitTracker::at_call_stop() {
    stage_ = stage_ == Stage::restarted ? Stage::waiting : Stage::returned;
    // Any stop uses up a PTRACE_INTERRUPT, and another thread may take the signal that cut the call.
    if (stage_ == Stage::returned) _PTRACE(PTRACE_INTERRUPT, thread_, 0, 0);
}

void WaitTracker::end() {
    stage_ = Stage::none;
    wait_.reset();
    deadline_.reset();
    alarm_.cancel();
}

}  // namespace debugger_stop
