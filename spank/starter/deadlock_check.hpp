#pragma once

#include "debugger_stop/child.hpp"
#include "debugger_stop/event_loop.hpp"

namespace debugger_stop {

/// Adds what `sdebug deadlock` says to a hang report. That takes a step of its own, because the helper must
/// not load a library of the job's: it runs outside the step's limits.
class DeadlockCheck {
public:
    explicit DeadlockCheck(EventLoop& loop) : loop_(loop) {}

    /// Does nothing while an earlier check is under way.
    void start(StepId step);

private:
    void report();

    EventLoop& loop_;
    std::optional<Child> sdebug_;
    std::optional<Stream> output_;
    std::string text_;
};

}  // namespace debugger_stop
