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

    /// The same, with a text on its input. It goes on if our thread ends first.
    void start_with_input(std::vector<std::string> arguments, std::string_view input, OnOutput on_output);

    /// Without the loop. A command that takes longer is left to itself.
    void await(Duration limit);

    void signal(int signal) const { sdebug_.value().process().signal(signal); }
    bool is_running() const { return sdebug_.has_value(); }

private:
    void launch(Child::Options options, std::string_view input, OnOutput on_output);
    void finish();

    EventLoop& loop_;
    std::optional<Child> sdebug_;
    std::optional<Watch> exit_;
    Fd output_;
    OnOutput on_output_;
};

}  // namespace debugger_stop
