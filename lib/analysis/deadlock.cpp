#include "debugger_stop/analysis/deadlock.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "debugger_stop/analysis/matching.hpp"
#include "debugger_stop/analysis/wait_graph.hpp"

namespace debugger_stop {
namespace {

RankSet peers_of(const Wait& wait) {
    std::vector<RankSet::Range> peers;
    std::vector<const RankSet*> wildcards;
    for (const Operation* operation : wait.operations) {
        const RankSet& senders = wait.look->queues.communicator_of(*operation).senders;
        if (operation->peer >= 0) {
            peers.push_back({static_cast<Rank>(operation->peer), static_cast<Rank>(operation->peer)});
        } else if (operation->peer == Operation::any && std::ranges::count(wildcards, &senders) == 0) {
            wildcards.push_back(&senders);
        }
    }
    RankSet all(std::move(peers));
    for (const RankSet* senders : wildcards)
        all.insert(senders->size() > 1 ? senders->without(RankSet::only(wait.look->rank)) : *senders);
    return all;
}

/// Inside a collective ranks wait for their neighbours in some tree, which tells the user nothing.
void find_latecomers(std::vector<Waiter>& waiters, const RankSet& living) {
    struct Collective {
        std::vector<Waiter*> waiters;
        RankSet members;
        std::vector<RankSet::Range> awaited;
    };
    std::map<std::tuple<std::string_view, std::uint64_t, std::int32_t>, Collective> collectives;
    for (Waiter& waiter : waiters) {
        if (!waiter.is_collective() && waiter.need != Wait::Need::everyone) continue;
        const Communicator* communicator =
            waiter.operations.empty() ? nullptr
                                      : &waiter.look->queues.communicator_of(*waiter.operations.front());
        Collective& collective =
            communicator != nullptr ? collectives[{waiter.look->call, communicator->id, communicator->leader}]
                                    : collectives[{waiter.look->call, 0, 0}];
        collective.waiters.push_back(&waiter);
        collective.members.insert(waiter.look->rank);
        const RankSet peers = peers_of(waiter);
        std::ranges::copy(peers.ranges(), std::back_inserter(collective.awaited));
    }
    for (auto& [key, collective] : collectives) {
        const bool needs_everyone = collective.waiters.front()->need == Wait::Need::everyone;
        const auto latecomers = std::make_shared<const RankSet>(
            (needs_everyone ? living : RankSet(std::move(collective.awaited))).without(collective.members));
        if (latecomers->empty() && !needs_everyone) continue;
        for (Waiter* waiter : collective.waiters) waiter->latecomers = latecomers;
    }
}

/// The ranks are the first nodes of the graph. A set of ranks that many wait for is one further node, so that
/// the number of edges stays linear.
class Analysis {
public:
    explicit Analysis(const Evidence& evidence)
        : evidence_(evidence),
          matching_(evidence.looks),
          needs_at_best_(evidence.rank_count, 0),
          needs_at_worst_(evidence.rank_count, WaitGraph::never) {
        for (const RankActivity& look : evidence.looks) needs_at_worst_.at(look.rank) = 0;
        for (const Rank rank : evidence.exited.to_vector()) needs_at_best_.at(rank) = WaitGraph::never;
    }

    void add(const Waiter& waiter) {
        const Rank rank = waiter.look->rank;
        std::uint32_t blocked = 0;
        for (const Operation* operation : waiter.operations) {
            const std::optional<WaitNode> blocker = blocker_of(*operation, waiter);
            if (blocker) graph_.add_edge(rank, *blocker);
            blocked += blocker ? 1 : 0;
        }
        // With no operation known, there is no edge either, and this need is never met.
        const std::uint32_t any = blocked < waiter.operations.size() ? 0 : 1;
        std::uint32_t& at_best = needs_at_best_[rank];
        std::uint32_t& at_worst = needs_at_worst_[rank];
        switch (waiter.need) {
            case Wait::Need::all: at_best = at_worst = blocked; break;
            case Wait::Need::any: at_best = at_worst = any; break;
            case Wait::Need::some: at_best = any, at_worst = std::max(any, blocked); break;
            case Wait::Need::everyone:
                graph_.add_edge(rank, node_of_everyone(*waiter.latecomers));
                at_best = 1;
                at_worst = evidence_.exited.empty() ? 1 : WaitGraph::never;  // Those may not have called it.
                break;
        }
        if (!waiter.doubt.empty()) at_best = 0;
    }

    void judge(std::vector<Waiter>& waiters) const {
        const std::vector<bool> stuck_at_best = graph_.stuck_nodes(needs_at_best_);
        const std::vector<bool> stuck_at_worst = graph_.stuck_nodes(needs_at_worst_);
        for (Waiter& waiter : waiters) {
            const Rank rank = waiter.look->rank;
            waiter.verdict = stuck_at_best[rank]    ? Verdict::deadlock
                             : stuck_at_worst[rank] ? Verdict::unknown
                                                    : Verdict::none;
        }
    }

private:
    /// Nothing if the operation needs only time.
    std::optional<WaitNode> blocker_of(const Operation& operation, const Waiter& waiter) {
        if (!waiter.has_known_peers(operation) ||
            std::cmp_greater_equal(operation.peer, evidence_.rank_count))
            return node_of_unknown_peers_;
        if (operation.peer >= 0 && evidence_.exited.contains(operation.peer)) return operation.peer;
        if (matching_.is_under_way(*waiter.look, operation)) return std::nullopt;
        return operation.peer >= 0 ? operation.peer
                                   : node_of_any(waiter.look->queues.communicator_of(operation).senders);
    }

    WaitNode add_node(const RankSet& awaited, std::uint32_t need_at_best, std::uint32_t need_at_worst) {
        const auto node = static_cast<WaitNode>(needs_at_best_.size());
        needs_at_best_.push_back(need_at_best);
        needs_at_worst_.push_back(need_at_worst);
        for (const Rank rank : awaited.to_vector())
            graph_.add_edge(node, rank < evidence_.rank_count ? rank : node_of_unknown_peers_);
        return node;
    }

    WaitNode node_of_any(const RankSet& senders) {
        if (last_wildcard_.first == &senders) return last_wildcard_.second;
        const auto [known, is_new] = nodes_of_wildcards_.try_emplace(senders.to_string());
        if (is_new) known->second = add_node(senders, 1, 1);
        last_wildcard_ = {&senders, known->second};
        return known->second;
    }

    WaitNode node_of_everyone(const RankSet& latecomers) {
        if (!node_of_everyone_)
            node_of_everyone_ = add_node(latecomers, latecomers.size(), latecomers.size());
        return *node_of_everyone_;
    }

    const Evidence& evidence_;
    Matching matching_;
    WaitGraph graph_;
    std::vector<std::uint32_t> needs_at_best_;
    std::vector<std::uint32_t> needs_at_worst_;
    WaitNode node_of_unknown_peers_ = add_node({}, 0, WaitGraph::never);
    std::optional<WaitNode> node_of_everyone_;
    std::unordered_map<std::string, WaitNode> nodes_of_wildcards_;
    std::pair<const RankSet*, WaitNode> last_wildcard_;
};

/// Follows each deadlocked rank to the first deadlocked one that it waits for.
std::vector<std::vector<Rank>> find_cycles(const std::vector<Waiter>& waiters, const RankSet& deadlocked,
                                           std::size_t rank_count) {
    const auto first_deadlocked = [&](const RankSet& ranks) -> std::optional<Rank> {
        for (const auto [first, last] : ranks.ranges()) {
            const auto next = std::ranges::lower_bound(deadlocked.ranges(), first, {}, &RankSet::Range::last);
            if (next != deadlocked.ranges().end() && next->first <= last) return std::max(first, next->first);
        }
        return std::nullopt;
    };
    std::map<const RankSet*, std::optional<Rank>> of_latecomers;
    std::vector<std::optional<Rank>> successors(rank_count);
    for (const Waiter& waiter : waiters) {
        if (waiter.verdict != Verdict::deadlock) continue;
        const RankSet* latecomers = waiter.latecomers.get();
        if (latecomers != nullptr && !of_latecomers.contains(latecomers))
            of_latecomers[latecomers] = first_deadlocked(*latecomers);
        successors[waiter.look->rank] =
            latecomers != nullptr ? of_latecomers[latecomers] : first_deadlocked(peers_of(waiter));
    }
    return cycles_of(successors);
}

/// The marks also differ if one of the looks failed in part, and that one then has a doubt.
bool has_moved(const RankActivity& before, const RankActivity& after) {
    const auto sight_of = [](const RankActivity& look) {
        return std::pair(look.queues.are_readable(), !look.call.empty() || look.doubt.empty());
    };
    return before.mark != after.mark &&
           (sight_of(before) == sight_of(after) || (before.doubt.empty() && after.doubt.empty()));
}

}  // namespace

Evidence confirmed(const Evidence& first, Evidence second) {
    second.unread.insert(first.unread);
    std::erase_if(second.looks, [&](const RankActivity& look) { return second.unread.contains(look.rank); });
    for (RankActivity& look : second.looks) {
        const auto before = std::ranges::lower_bound(first.looks, look.rank, {}, &RankActivity::rank);
        if (before == first.looks.end() || before->rank != look.rank || has_moved(*before, look)) {
            look.call = look.doubt = "";
        } else if (look.doubt.empty()) {
            look.doubt = before->doubt;
        }
    }
    // What a rank sent just before it exited may still be on its way.
    for (const Rank rank : second.exited.without(first.exited).to_vector()) second.looks.push_back({rank});
    std::ranges::sort(second.looks, {}, &RankActivity::rank);
    second.exited = second.exited.common(first.exited);
    return second;
}

RankSet Waiter::on() const { return latecomers ? *latecomers : peers_of(*this); }

Diagnosis diagnose(const Evidence& evidence) {
    Diagnosis diagnosis{evidence.unread.empty() ? Verdict::none : Verdict::unknown};
    for (const RankActivity& look : evidence.looks) {
        if (auto wait = Wait::of(look)) diagnosis.waiters.push_back({std::move(*wait)});
    }
    find_latecomers(diagnosis.waiters, RankSet::first(evidence.rank_count).without(evidence.exited));

    Analysis analysis(evidence);
    for (const Waiter& waiter : diagnosis.waiters) analysis.add(waiter);
    analysis.judge(diagnosis.waiters);
    for (const Waiter& waiter : diagnosis.waiters) {
        diagnosis.verdict = std::max(diagnosis.verdict, waiter.verdict);
        if (waiter.verdict == Verdict::deadlock) diagnosis.deadlocked.insert(waiter.look->rank);
    }
    diagnosis.cycles = find_cycles(diagnosis.waiters, diagnosis.deadlocked, evidence.rank_count);
    return diagnosis;
}

}  // namespace debugger_stop
