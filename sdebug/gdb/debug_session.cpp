#include "sdebug/gdb/debug_session.hpp"

#include <algorithm>

#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/base/text.hpp"
#include "sdebug/transport/survey.hpp"

namespace debugger_stop {

namespace {

/// The first rank that is being kept at a crash, or else the first of all.
RankSet default_rank(const Target& target, Duration timeout) {
    RankSet crashed;
    survey(target, {}, ListRanks{}, timeout, [&](const Placement&, const Result& result) {
        for (const ProcessInfo& process : std::get<Listing>(result).processes) {
            if (process.state == ProcessState::crashed) crashed.insert(process.member.rank);
        }
    });
    return RankSet::only(crashed.empty() ? target.ranks().front() : crashed.front());
}

}  // namespace

DebugSession::DebugSession(const Invocation& invocation, Debug task, std::size_t most)
    : invocation_(invocation), target_(choose_target(invocation)) {
    Selection selection = invocation.selection;
    if (!invocation.ranks_were_given) selection.whole_ranks = default_rank(target_, invocation.timeout);
    const auto require_at_most = [&](std::size_t count) {
        if (count <= most) return;
        throw UsageError(
            "this command takes at most {}, and {} are chosen; narrow --ranks (5/3 is a worker of rank 5)",
            most == 1 ? "one process" : fmt::format("{} processes", most), count);
    };
    require_at_most(selection.ranks().size());

    fleet_.emplace(loop_, deploy(target_, selection, task), invocation.timeout,
                   Fleet::Listener{
                       .on_result =
                           [this](const Placement& share, const Result& result) {
                               for (const Debuggee& debuggee : std::get<DebugOffer>(result).debuggees) {
                                   static_cast<Link&>(connections_[debuggee.member]) = {debuggee, share.node};
                               }
                           },
                       .on_settled = [this] { loop_.stop(); },
                       .on_message = [this](const AgentMessage& message) { handle_agent(message); },
                       .on_all_gone = [this] { lose_agents(); },
                   });
    loop_.run();

    Missing missing = fleet_->missing();
    missing.add(fleet_->exited(), "it has exited");
    status_ = conclude(missing, selection.ranks());
    if (connections_.empty()) throw Error("nothing to debug in step {}", to_string(target_.id));
    // srun passes on no input until all its nodes are there.
    if (fleet_->has_lost_a_node()) throw Error("leave those ranks out of --ranks, and try again");
    require_at_most(connections_.size());
}

std::vector<DebugSession::Link> DebugSession::links() const {
    std::vector<Link> links;
    links.reserve(connections_.size());
    for (const auto& [member, connection] : connections_)
        links.push_back({connection.debuggee, connection.node});
    return links;
}

void DebugSession::connect(Member member, Fd from_client, Fd to_client, bool prefer_local_files) {
    Connection& connection = connections_.at(member);
    if (connection.has_ended) return;
    connection.to_client.emplace(loop_, std::move(to_client));
    connection.from_client.emplace(
        loop_, std::move(from_client),
        [this, &connection](std::string_view bytes) { handle_client(connection, bytes); },
        [this, &connection, member] { send(connection, DebugEnded{member}); });
    if (!prefer_local_files) return;
    connection.locator.emplace(LibraryLocator::Links{
        .to_gdb = [&connection](const Packet& packet) { connection.to_client->write(packet.to_wire()); },
        .to_server =
            [this, &connection, member](const Packet& packet) {
                send(connection, DebugData{member, packet.to_wire()});
            },
        .ask_identities =
            [this, &connection, member](std::vector<NodeFile> files) {
                send(connection, Files{member, std::move(files)});
            },
    });
}

void DebugSession::disconnect_all() {
    for (const auto& [member, connection] : connections_) send(connection, DebugEnded{member});
    end_deadline_.after(invocation_.timeout, [this] {
        for (auto& [member, connection] : connections_)
            end(connection, connection.node + " did not confirm that it is free");
    });
}

ExitStatus DebugSession::run() {
    is_running_ = true;
    loop_.post([this] { stop_when_done(); });
    loop_.run();
    return status_;
}

void DebugSession::send(const Connection& connection, const FrontMessage& message) {
    if (!connection.has_ended) fleet_->send(connection.node, connection.debuggee.member.rank, message);
}

void DebugSession::handle_client(Connection& connection, std::string_view bytes) {
    if (!connection.locator)
        return send(connection, DebugData{connection.debuggee.member, std::string(bytes)});
    connection.client_packets.feed(bytes);
    while (const auto packet = connection.client_packets.next()) connection.locator->from_gdb(*packet);
}

void DebugSession::handle_agent(const AgentMessage& message) {
    std::visit(Overloaded{
                   [](const Answer&) {},
                   [&](const auto& news) {
                       // A node that answered too late still talks.
                       if (const auto found = connections_.find(news.member);
                           found != connections_.end() && !found->second.has_ended) {
                           handle(found->second, news);
                       }
                   },
               },
               message);
}

void DebugSession::handle(Connection& connection, const DebugData& data) {
    if (!connection.to_client) return;
    if (!connection.locator) return connection.to_client->write(data.bytes);
    PacketReader packets;
    packets.feed(data.bytes);
    while (const auto packet = packets.next()) connection.locator->from_server(*packet);
}

void DebugSession::handle(Connection& connection, const Files& files) {
    connection.locator.value().take_identities(files.files);
}

void DebugSession::handle(Connection& connection, const DebugTrap& news) {
    connection.traps.push_back(news.trap);
}

void DebugSession::handle(Connection& connection, const DebugAttached& /*attached*/) {
    connection.is_attached = true;
    continue_the_others();
}

void DebugSession::handle(Connection& connection, const DebugEnded& ended) { end(connection, ended.problem); }

void DebugSession::end(Connection& connection, const std::string& problem) {
    if (std::exchange(connection.has_ended, true)) return;
    if (!problem.empty()) {
        warn(fmt::format("rank {}: {}", to_string(connection.debuggee.member), printable(problem)));
        status_ = ExitStatus::failed;
    }
    connection.from_client.reset();
    connection.to_client.reset();
    continue_the_others();
    stop_when_done();
}

/// When their step is killed, nothing is left on the nodes to take gdb's breakpoints out.
void DebugSession::lose_agents() {
    constexpr std::size_t most_traps_in_an_argument = 500;
    std::vector<std::pair<Selection, RemoveTraps>> batches;
    for (const auto& [member, connection] : connections_) {
        for (const PlantedTrap& trap : connection.has_ended ? std::vector<PlantedTrap>() : connection.traps) {
            if (batches.empty() || batches.back().second.traps.size() == most_traps_in_an_argument)
                batches.emplace_back().first.whole_ranks = {};
            batches.back().first.whole_ranks.insert(member.rank);
            batches.back().second.traps.push_back({connection.node, trap});
        }
    }
    try {
        for (const auto& [selection, task] : batches) {
            const Survey answers =
                survey(target_, selection, task, invocation_.timeout, [](const Placement&, const Result&) {});
            for (const Gap& gap : answers.missing.gaps())
                warn(fmt::format("{} may still have breakpoints: {}", gap.ranks.described(),
                                 printable(gap.reason)));
        }
    } catch (const Error& error) {  // Such as when the whole job has ended.
        warn(error.what());
    }
    for (auto& [member, connection] : connections_) end(connection, "its agent has gone");
}

/// Once gdb has all its ranks. An MPI program could not pass MPI_Init while the others stayed stopped.
void DebugSession::continue_the_others() {
    const auto is_attached = [](const auto& entry) { return entry.second.is_attached; };
    const auto is_awaited = [](const auto& entry) {
        return !entry.second.is_attached && !entry.second.has_ended;
    };
    const auto has_crashed = [](const auto& entry) { return entry.second.debuggee.crash.has_value(); };
    if (invocation_.keep_stopped || std::ranges::any_of(connections_, has_crashed) || continuing_ ||
        std::ranges::any_of(connections_, is_awaited) || std::ranges::none_of(connections_, is_attached)) {
        return;
    }
    is_continuing_ = true;
    continuing_.emplace(
        loop_, deploy(target_.whole_step(), {}, SetState{ProcessState::running}), invocation_.timeout,
        Fleet::Listener{[](const Placement&, const Result&) {},
                        [this] {
                            for (const Gap& gap : continuing_->missing().gaps()) {
                                warn(fmt::format("{} may still be stopped: {}", gap.ranks.described(),
                                                 printable(gap.reason)));
                            }
                            is_continuing_ = false;
                            stop_when_done();
                        }});
}

void DebugSession::stop_when_done() {
    const auto has_ended = [](const auto& entry) { return entry.second.has_ended; };
    if (is_running_ && !is_continuing_ && std::ranges::all_of(connections_, has_ended)) loop_.stop();
}

}  // namespace debugger_stop
