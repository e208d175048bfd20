#include "sdebug/gdb/debug_session.hpp"

#include <algorithm>

#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/process.hpp"
#include "sdebug/commands/output.hpp"

namespace debugger_stop {

namespace {

/// The first rank that is being kept at a crash, or else the first of all.
RankSet default_rank(Connection& connection) {
    const Snapshot snapshot = connection.ask({}, ListRanks{});
    const auto crashed = std::ranges::find(snapshot.processes, ProcessState::crashed, &ProcessInfo::state);
    return RankSet::only(crashed != snapshot.processes.end() ? crashed->member.rank
                                                             : connection.target().ranks().front());
}

}  // namespace

DebugSession::DebugSession(const Invocation& invocation, Debug question, std::size_t most)
    : invocation_(invocation), connection_(connect_to_chosen_step(invocation)) {
    Selection selection = invocation.selection;
    const auto require_at_most = [&](std::size_t count) {
        if (count <= most) return;
        throw UsageError(
            "this command takes at most {}, and {} are chosen; narrow --ranks (5/4242 is that process "
            "beneath rank 5)",
            most == 1 ? "one process" : fmt::format("{} processes", most), count);
    };
    if (invocation.ranks_were_given)
        require_at_most(selection.ranks().common(connection_->target().ranks()).size());

    // The side step must be on all nodes if it is to continue their ranks later.
    Agents& agents = connection_->agents();
    if (!invocation.keep_stopped) connection_->settle();
    if (!invocation.ranks_were_given) selection.whole_ranks = default_rank(*connection_);

    agents.set_debug_events({.on_message = [this](const AgentMessage& message) { handle_agent(message); },
                             .on_gone = std::bind_front(&DebugSession::note_lost_agents, this)});
    Snapshot snapshot =
        connection_->ask(selection, question, [this](const Placement& placement, const Result& result) {
            for (const Debuggee& debuggee : std::get<DebugOffer>(result).debuggees)
                static_cast<Link&>(clients_[debuggee.member]) = {debuggee, placement.node};
        });
    snapshot.missing.add(snapshot.exited, has_exited_reason);
    // A gdbserver may have failed already.
    if (const ExitStatus status = conclude(snapshot); status_ != ExitStatus::failed) status_ = status;
    if (clients_.empty()) throw Error("nothing to debug in step {}", step());
    if (!agents.reaches_debuggees()) throw Error("leave those ranks out of --ranks, and try again");
    require_at_most(clients_.size());
}

std::vector<DebugSession::Link> DebugSession::links() const {
    std::vector<Link> links;
    links.reserve(clients_.size());
    for (const auto& [member, client] : clients_) links.push_back({client.debuggee, client.node});
    return links;
}

void DebugSession::connect(Member member, Fd from_client, Fd to_client) {
    Client& client = clients_.at(member);
    if (client.has_ended) return;
    client.to_client.emplace(loop(), std::move(to_client));
    client.from_client.emplace(
        loop(), std::move(from_client),
        [this, &client](std::string_view bytes) { handle_client(client, bytes); },
        [this, &client, member] { send(client, DebugEnded{member}); });
}

void DebugSession::connect_own_gdb(Member member, Fd from_gdb, Fd to_gdb, bool prefer_local_files) {
    connect(member, std::move(from_gdb), std::move(to_gdb));
    Client& client = clients_.at(member);
    if (client.has_ended) return;
    client.inferior.emplace(
        client.debuggee, InferiorLink::Options{prefer_local_files, clients_.size() > 1},
        LibraryLocator::Links{
            .to_gdb = [&client](const Packet& packet) { client.to_client->write(packet.to_wire()); },
            .to_server = [this, &client, member](
                             const Packet& packet) { send(client, DebugData{member, packet.to_wire()}); },
            .ask_identities =
                [this, &client, member](std::vector<NodeFile> files) {
                    send(client, Files{member, std::move(files)});
                },
        });
}

void DebugSession::disconnect_all() {
    for (const auto& [member, client] : clients_) send(client, DebugEnded{member});
    end_deadline_.after(invocation_.timeout, [this] {
        for (auto& [member, client] : clients_) end(client, client.node + " did not confirm that it is free");
    });
}

ExitStatus DebugSession::run() {
    is_running_ = true;
    loop().post([this] { stop_when_done(); });
    loop().run();
    return status_;
}

void DebugSession::send(const Client& client, const FrontMessage& message) {
    if (!client.has_ended) connection_->agents().send_for_debugger(client.node, message);
}

void DebugSession::handle_client(Client& client, std::string_view bytes) {
    if (!client.inferior) return send(client, DebugData{client.debuggee.member, std::string(bytes)});
    client.client_packets.feed(bytes);
    while (auto packet = client.client_packets.next()) client.inferior->from_gdb(std::move(*packet));
}

void DebugSession::handle_agent(const AgentMessage& message) {
    std::visit(Overloaded{
                   [](const Answer&) {},
                   [](const WatchData&) {},
                   [&](const auto& news) {
                       // A node that answered too late still talks.
                       if (const auto found = clients_.find(news.member);
                           found != clients_.end() && !found->second.has_ended) {
                           handle(found->second, news);
                       }
                   },
               },
               message);
}

void DebugSession::handle(Client& client, const DebugData& data) {
    if (!client.to_client) return;
    if (!client.inferior) return client.to_client->write(data.bytes);
    PacketReader packets;
    packets.feed(data.bytes);
    while (const auto packet = packets.next()) client.inferior->from_server(*packet);
}

void DebugSession::handle(Client& client, const Files& files) {
    client.inferior.value().take_identities(files.files);
}

void DebugSession::handle(Client& client, const DebugTrap& news) { client.traps.push_back(news.trap); }

void DebugSession::handle(Client& client, const DebugAttached& /*attached*/) {
    client.is_attached = true;
    continue_the_others();
}

void DebugSession::handle(Client& client, const DebugEnded& ended) { end(client, ended.problem); }

void DebugSession::end(Client& client, const std::string& problem) {
    if (std::exchange(client.has_ended, true)) return;
    if (!problem.empty()) {
        warn(fmt::format("rank {}: {}", to_string(client.debuggee.member), printable(problem)));
        status_ = ExitStatus::failed;
    }
    client.from_client.reset();
    client.to_client.reset();
    continue_the_others();
    stop_when_done();
}

/// srun names the nodes of a killed step one by one.
void DebugSession::note_lost_agents(const std::vector<std::string>& nodes) {
    newly_lost_nodes_.insert(nodes.begin(), nodes.end());
    if (loss_settling_.is_set()) return;
    loss_settling_.after(std::chrono::milliseconds(20), [this] {
        const std::set<std::string> lost = std::exchange(newly_lost_nodes_, {});
        lose_agents({lost.begin(), lost.end()});
    });
}

/// If their whole step was killed, nothing is left on the nodes to take gdb's breakpoints out. If only one
/// node's agent was, srun soon stops passing input on to the others, so the session ends there too.
void DebugSession::lose_agents(const std::vector<std::string>& nodes) {
    Selection selection{RankSet()};
    RemoveTraps removal;
    RankSet others;
    for (auto& [member, client] : clients_) {
        if (client.has_ended) continue;
        if (!std::ranges::contains(nodes, client.node)) {
            if (!std::exchange(client.is_told_to_end, true)) others.insert(member.rank);
            send(client, DebugEnded{member});
            continue;
        }
        if (!client.traps.empty()) selection.whole_ranks.insert(member.rank);
        for (const TrapList& trap : client.traps) removal.traps.push_back({client.node, trap});
    }
    if (!others.empty())
        warn(fmt::format("{}: ending the session, because the agent on {} has gone", others.described(),
                         slurm::fold_hosts(nodes)));
    ask_in_background(connection_->orders(selection, removal), "may still have breakpoints");
    for (auto& [member, client] : clients_) {
        if (std::ranges::contains(nodes, client.node)) end(client, "its agent has gone");
    }
}

void DebugSession::ask_in_background(std::vector<Order> orders, std::string if_it_fails) {
    const auto tell = [if_it_fails = std::move(if_it_fails)](const std::vector<Gap>& gaps) {
        for (const Gap& gap : gaps)
            warn(fmt::format("{} {}: {}", gap.ranks.described(), if_it_fails, printable(gap.reason)));
    };
    ++open_requests_;
    connection_->agents().start(
        std::move(orders), invocation_.timeout,
        [tell](const Placement&, const Answer& answer) { tell(answer.gaps); },
        [this, tell](const Missing& lost) {
            tell(lost.gaps());
            --open_requests_;
            stop_when_done();
        });
}

/// Once gdb has all its ranks. An MPI program could not pass MPI_Init while the others stayed stopped.
void DebugSession::continue_the_others() {
    const auto is_attached = [](const auto& entry) { return entry.second.is_attached; };
    const auto is_awaited = [](const auto& entry) {
        return !entry.second.is_attached && !entry.second.has_ended;
    };
    const auto has_crashed = [](const auto& entry) { return entry.second.debuggee.crash.has_value(); };
    if (invocation_.keep_stopped || std::ranges::any_of(clients_, has_crashed) || has_continued_others_ ||
        std::ranges::any_of(clients_, is_awaited) || std::ranges::none_of(clients_, is_attached)) {
        return;
    }
    has_continued_others_ = true;
    ask_in_background(connection_->orders({}, SetState{ProcessState::running}, true), "may still be stopped");
}

void DebugSession::stop_when_done() {
    const auto has_ended = [](const auto& entry) { return entry.second.has_ended; };
    if (is_running_ && open_requests_ == 0 && std::ranges::all_of(clients_, has_ended)) loop().stop();
}

}  // namespace debugger_stop
