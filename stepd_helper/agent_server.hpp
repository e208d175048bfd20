#pragma once

#include <list>
#include <set>

#include "debugger_stop/protocol/local.hpp"
#include "debugger_stop/wire/channel.hpp"
#include "stepd_helper/node_launches.hpp"

namespace debugger_stop {

/// The helper's side of protocol/local.hpp: serves the agents of the step's own user, and undoes what one has
/// left when it hangs up.
class AgentServer {
public:
    /// `on_change` is called when an agent has changed something in `launches`.
    AgentServer(EventLoop& loop, StepId step, NodeLaunches& launches, Callback on_change);

    /// For the helper's own agent, which gets no RankList here.
    void serve(Fd socket);

private:
    using AgentChannel = Channel<AgentNotice, HelperNotice>;

    struct Agent {
        std::shared_ptr<AgentChannel> channel;
        std::set<pid_t> held_threads;
        std::set<RankKey> ranks_handed_over;
        PlantedTraps traps;
    };

    void admit();
    void handle(Agent& agent, const AgentNotice& notice);
    void hand_over(Agent& agent, pid_t process);
    void hold(Agent& agent, pid_t thread);
    void release(Agent& agent, pid_t thread);

    EventLoop& loop_;
    NodeLaunches& launches_;
    Callback on_change_;
    Fd listener_;
    Watch watch_;
    std::list<Agent> agents_;
};

}  // namespace debugger_stop
