#include "stepd_helper/agent_desk.hpp"

#include "debugger_stop/overloaded.hpp"
#include "debugger_stop/socket.hpp"

namespace debugger_stop {

AgentDesk::AgentDesk(EventLoop& loop, StepId step, NodeRanks& ranks, Callback on_change)
    : loop_(loop),
      ranks_(ranks),
      on_change_(std::move(on_change)),
      listener_(listen_for_agents(step)),
      watch_(loop, listener_.get(), [this] { admit(); }) {}

void AgentDesk::admit() {
    Fd socket = accept_from(listener_);
    if (!socket || !peer_is_same_user(socket)) return;
    const auto agent = agents_.emplace(agents_.end());
    agent->channel.emplace(
        loop_, std::move(socket), [this, agent](const AgentNotice& notice) { hear(*agent, notice); },
        [this, agent](const std::string&) {
            while (!agent->held_threads.empty()) release(*agent, *agent->held_threads.begin());
            for (const Rank rank : agent->borrowed_ranks) ranks_.take_back(rank);
            agents_.erase(agent);
            on_change_();
        });
    const Watcher* watcher = ranks_.watcher();
    agent->channel->send(Roll{ranks_.roll(), getpid(),
                              watcher != nullptr ? watcher->stopped_processes() : std::vector<pid_t>()});
}

void AgentDesk::hear(Agent& agent, const AgentNotice& notice) {
    std::visit(Overloaded{
                   [&](const RanksContinued& continued) { ranks_.owe_continue(continued.ranks); },
                   [&](const RanksStopped& stopped) { ranks_.adopt_stops(stopped.ranks); },
                   [&](const HoldThread& request) { hold(agent, request.thread); },
                   [&](const ReleaseThread& request) { release(agent, request.thread); },
                   [&](const HandOver& request) {
                       if (const auto rank = ranks_.lend(request.process)) agent.borrowed_ranks.insert(*rank);
                   },
               },
               notice);
    on_change_();
}

void AgentDesk::hold(Agent& agent, pid_t thread) {
    const auto tell = [&agent, thread] {
        agent.channel->send(ThreadHeld{thread, processor::read_registers(thread)});
    };
    if (Watcher* watcher = ranks_.watcher(); watcher != nullptr && watcher->hold(thread, tell)) {
        agent.held_threads.insert(thread);
    } else {
        agent.channel->send(ThreadHeld{thread});
    }
}

void AgentDesk::release(Agent& agent, pid_t thread) {
    if (agent.held_threads.erase(thread) > 0) ranks_.watcher()->release(thread);
}

}  // namespace debugger_stop
