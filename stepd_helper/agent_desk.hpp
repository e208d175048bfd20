#pragma once

#include <list>
#include <set>

#include "debugger_stop/channel.hpp"
#include "debugger_stop/local_protocol.hpp"
#include "stepd_helper/node_ranks.hpp"

namespace debugger_stop {

/// The helper's side of local_protocol.hpp: receives the agents of the step's own user.
class AgentDesk {
public:
    /// `on_change` is called when an agent has changed something in `ranks`.
    AgentDesk(EventLoop& loop, StepId step, NodeRanks& ranks, Callback on_change);

private:
    struct Agent {
        std::optional<Channel<AgentNotice, HelperNotice>> channel;
        std::set<pid_t> held_threads;
        std::set<Rank> borrowed_ranks;
    };

    void admit();
    void hear(Agent& agent, const AgentNotice& notice);
    void hold(Agent& agent, pid_t thread);
    void release(Agent& agent, pid_t thread);

    EventLoop& loop_;
    NodeRanks& ranks_;
    Callback on_change_;
    Fd listener_;
    Watch watch_;
    std::list<Agent> agents_;
};

}  // namespace debugger_stop
