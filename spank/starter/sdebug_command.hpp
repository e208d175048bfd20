#pragma once

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/event_loop.hpp"

namespace debugger_stop {

/// Runs an sdebug command on our step, and prints what it says. It reaches the nodes in a step of its own.
class SdebugCommand {
public:
    explicit SdebugCommand(EventLoop& loop) : loop_(loop) {}

    /// Does nothing while an earlier command is under way.
    void start(const std::string& command, const std::string& step);

private:
    void report();

    EventLoop& loop_;
    std::optional<Child> sdebug_;
    std::optional<Stream> output_;
    std::string text_;
};

}  // namespace debugger_stop
