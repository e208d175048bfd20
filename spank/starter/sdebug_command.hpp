#pragma once

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/event_loop.hpp"

namespace debugger_stop {

/// Runs an sdebug command on our step. It reaches the nodes in a step of its own.
class SdebugCommand {
public:
    using OnOutput = std::function<void(const std::vector<std::string>& lines)>;

    explicit SdebugCommand(EventLoop& loop) : loop_(loop) {}

    /// Does nothing while an earlier command is under way. Without `on_output` it prints what sdebug says.
    void start(std::vector<std::string> arguments, OnOutput on_output = {});
    bool is_running() const { return sdebug_.has_value(); }

private:
    void finish();

    EventLoop& loop_;
    std::optional<Child> sdebug_;
    std::optional<Stream> output_;
    std::string text_;
    OnOutput on_output_;
};

}  // namespace debugger_stop
