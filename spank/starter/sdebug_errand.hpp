#pragma once

#include "debugger_stop/child.hpp"
#include "debugger_stop/event_loop.hpp"

namespace debugger_stop {

/// Runs an sdebug command on our step, and prints what it says. It reaches the nodes in a step of its own.
class SdebugErrand {
public:
    explicit SdebugErrand(EventLoop& loop) : loop_(loop) {}

    /// Does nothing while an earlier command is under way.
    void start(const std::string& command, StepId step);

private:
    void report();

    EventLoop& loop_;
    std::optional<Child> sdebug_;
    std::optional<Stream> output_;
    std::string text_;
};

}  // namespace debugger_stop
