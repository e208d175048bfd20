#include "stepd_helper/agent_desk.hpp"

#include "debugger_stop/socket.hpp"

namespace debugger_stop {

AgentDesk::AgentDesk(EventLoop& loop, StepId step, std::function<Roll()> roll, OnNotice on_notice)
    : loop_(loop),
      roll_(std::move(roll)),
      on_notice_(std::move(on_notice)),
      listener_(listen_for_agents(step)),
      watch_(loop, listener_.get(), [this] { admit(); }) {}

void AgentDesk::admit() {
    Fd socket = accept_from(listener_);
    if (!socket || !peer_is_same_user(socket)) return;
    const auto agent = agents_.emplace(agents_.end());
    agent->emplace(loop_, std::move(socket), on_notice_,
                   [this, agent](const std::string&) { agents_.erase(agent); });
    (*agent)->send(roll_());
}

}  // namespace debugger_stop
