#pragma once

#include <list>

#include "debugger_stop/channel.hpp"
#include "debugger_stop/local_protocol.hpp"

namespace debugger_stop {

/// The helper's side of local_protocol.hpp: receives the agents of the step's own user.
class AgentDesk {
public:
    using OnNotice = std::function<void(const AgentNotice&)>;

    AgentDesk(EventLoop& loop, StepId step, std::function<Roll()> roll, OnNotice on_notice);

private:
    void admit();

    EventLoop& loop_;
    std::function<Roll()> roll_;
    OnNotice on_notice_;
    Fd listener_;
    Watch watch_;
    std::list<std::optional<Channel<AgentNotice, HelperNotice>>> agents_;
};

}  // namespace debugger_stop
