#include "stepd_helper/agent_server.hpp"

#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/os/socket.hpp"

namespace debugger_stop {

AgentServer::AgentServer(EventLoop& loop, StepId step, NodeLaunches& launches, Callback on_change)
    : loop_(loop),
      launches_(launches),
      on_change_(std::move(on_change)),
      listener_(listen_for_agents(step)),
      watch_(loop, listener_.get(), [this] { admit(); }) {}

void AgentServer::admit() {
    Fd socket = accept_from(listener_);
    if (!socket || !peer_is_same_user(socket)) return;
    serve(std::move(socket));
    agents_.back().channel->send(launches_.rank_list());
}

void AgentServer::serve(Fd socket) {
    const auto agent = agents_.emplace(agents_.end());
    agent->channel = std::make_shared<AgentChannel>(
        loop_, std::move(socket), [this, agent](const AgentNotice& notice) { handle(*agent, notice); },
        [this, agent](const std::string&) {
            agent->traps.remove_from_code();
            while (!agent->held_threads.empty()) release(*agent, *agent->held_threads.begin());
            for (const RankKey& key : agent->ranks_handed_over)
                launches_.with_ranks(key.launch,
                                     [&](NodeRanks& ranks) { ranks.debugger_has_gone(key.rank); });
            agents_.erase(agent);
            on_change_();
        });
}

void AgentServer::handle(Agent& agent, const AgentNotice& notice) {
    std::visit(Overloaded{
                   [&](const RanksContinued& continued) {
                       launches_.with_ranks(continued.launch, [&](NodeRanks& ranks) {
                           ranks.request_continue(continued.ranks, continued.scope);
                       });
                   },
                   [&](const RanksStopped& stopped) {
                       launches_.with_ranks(stopped.launch,
                                            [&](NodeRanks& ranks) { ranks.adopt_stops(stopped.ranks); });
                   },
                   [&](const HoldThread& request) { hold(agent, request.thread); },
                   [&](const ReleaseThread& request) { release(agent, request.thread); },
                   [&](const HandOver& request) { hand_over(agent, request.process); },
                   [&](const TrapList& trap) { agent.traps.add(trap); },
               },
               notice);
    on_change_();
}

void AgentServer::hand_over(Agent& agent, pid_t process) {
    const auto key = launches_.watcher() != nullptr ? launches_.watcher()->hand_over(process) : std::nullopt;
    if (!key) return;
    launches_.with_ranks(key->launch, [&](NodeRanks& ranks) { ranks.handle_hand_over(key->rank); });
    agent.ranks_handed_over.insert(*key);
}

void AgentServer::hold(Agent& agent, pid_t thread) {
    Watcher* watcher = launches_.watcher();
    if (watcher == nullptr || !watcher->is_tracing(thread) || !agent.held_threads.insert(thread).second)
        return agent.channel->send(ThreadHeld{thread});
    watcher->tracer().hold(thread, Hold::look, [thread, waits = std::weak_ptr(agent.channel)] {
        if (const auto channel = waits.lock())
            channel->send(ThreadHeld{thread, processor::read_all_registers(thread)});
    });
}

void AgentServer::release(Agent& agent, pid_t thread) {
    if (agent.held_threads.erase(thread) > 0) launches_.watcher()->tracer().release(thread, Hold::look);
}

}  // namespace debugger_stop
