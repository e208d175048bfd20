#include "debugger_stop/analysis/deadlock.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "debugger_stop/analysis/matching.hpp"
#include "debugger_stop/analysis/wait_graph.hpp"
#include "near_miss.hpp"

namespace debugger_stop {
namespace {

/// Unpacks each of the snapshot's sets once, into the diagnosis.
class SharedSets {
public:
    SharedSets(const RankSets& packed, Diagnosis& diagnosis) : packed_(packed), diagnosis_(diagnosis) {}

    const RankSet* add(RankSet ranks) {
        return diagnosis_.shared_sets.emplace_back(std::make_unique<const RankSet>(std::move(ranks))).get();
    }

    /// Who can answer one of the rank's wildcard receives, or is late for its collective.
    const RankSet* senders_of(const Wait& wait, const Operation& operation) {
        const RankSets::Id id = operation.kind == Operation::Kind::collective
                                    ? operation.latecomers
                                    : wait.activity->queues.communicator_of(operation).senders;
        const RankSet*& senders = unpacked_[id];
        return senders != nullptr ? senders : senders = add(packed_.at(id).unpack());
    }

private:
    const RankSets& packed_;
    Diagnosis& diagnosis_;
    std::unordered_map<RankSets::Id, const RankSet*> unpacked_;
};

/// The ranks that its operations name.
RankSet named_peers(const Waiter& waiter) {
    RankUnion peers;
    for (const Operation* operation : waiter.operations) {
        if (operation->peer >= 0 && !waiter.awaits_latecomers) peers.add(static_cast<Rank>(operation->peer));
    }
    return peers.result();
}

void find_wildcard_senders(Waiter& waiter, SharedSets& sets) {
    for (const Operation* operation : waiter.operations) {
        if (operation->peer != Operation::any) continue;
        const RankSet* senders = sets.senders_of(waiter, *operation);
        if (!std::ranges::contains(waiter.shared_peers, senders)) waiter.shared_peers.push_back(senders);
    }
    waiter.awaits_latecomers =
        waiter.activity->queues.are_recorded && waiter.is_collective() && !waiter.shared_peers.empty();
}

/// Inside a collective ranks wait for their neighbours in some tree, which tells the user nothing. So they
/// are said to wait for the ranks outside it that any of them waits for.
void find_latecomers(std::vector<Waiter>& waiters, const RankSet& living, SharedSets& sets) {
    struct Collective {
        std::vector<Waiter*> waiters;
        RankSet members;
        RankUnion awaited;
        std::set<const RankSet*> awaited_sets;
    };
    std::map<std::tuple<std::string_view, std::uint64_t, std::int32_t>, Collective> collectives;
    for (Waiter& waiter : waiters) {
        if (waiter.need != Wait::Need::everyone &&
            (!waiter.is_collective() || waiter.activity->queues.are_recorded))
            continue;
        const RankActivity& activity = *waiter.activity;
        const Communicator* communicator = waiter.operations.empty()
                                               ? nullptr
                                               : &activity.queues.communicator_of(*waiter.operations.front());
        Collective& collective = communicator != nullptr
                                     ? collectives[{activity.call, communicator->id, communicator->leader}]
                                     : collectives[{activity.call, 0, 0}];
        collective.waiters.push_back(&waiter);
        collective.members.insert(activity.rank);
        collective.awaited.add(named_peers(waiter));
        for (const RankSet* senders : waiter.shared_peers) {
            if (collective.awaited_sets.insert(senders).second) collective.awaited.add(*senders);
        }
    }
    for (auto& [key, collective] : collectives) {
        const bool needs_everyone = collective.waiters.front()->need == Wait::Need::everyone;
        const RankSet* latecomers =
            sets.add((needs_everyone ? living : collective.awaited.result()).without(collective.members));
        if (latecomers->empty() && !needs_everyone) continue;
        for (Waiter* waiter : collective.waiters) {
            waiter->awaits_latecomers = true;
            waiter->shared_peers = {latecomers};
        }
    }
}

/// The ranks are the first nodes of the graph. A set of ranks that many wait for is one further node, so that
/// the number of edges stays linear.
class Analysis {
public:
    Analysis(const Snapshot& snapshot, SharedSets& sets)
        : snapshot_(snapshot),
          sets_(sets),
          matching_(snapshot.activities.ranks),
          needs_at_best_(snapshot.rank_count, 0),
          needs_at_worst_(snapshot.rank_count, WaitGraph::never) {
        for (const RankActivity& activity : snapshot.activities.ranks) needs_at_worst_.at(activity.rank) = 0;
        for (const Rank rank : snapshot.exited.to_vector()) needs_at_best_.at(rank) = WaitGraph::never;
    }

    void add(const Waiter& waiter) {
        const Rank rank = waiter.activity->rank;
        std::uint32_t blocked = 0;
        for (const Operation* operation : waiter.operations) {
            const std::optional<WaitNode> blocker = blocker_of(*operation, waiter);
            if (blocker) graph_.add_edge(rank, *blocker);
            blocked += blocker ? 1 : 0;
        }
        // With no operation known, there is no edge either, and this need is never met.
        const std::uint32_t any = blocked < waiter.operations.size() ? 0 : 1;
        std::uint32_t at_best = 0;
        std::uint32_t at_worst = 0;
        switch (waiter.need) {
            case Wait::Need::all: at_best = at_worst = blocked; break;
            case Wait::Need::any: at_best = at_worst = any; break;
            case Wait::Need::some: at_best = any, at_worst = std::max(any, blocked); break;
            case Wait::Need::everyone:
                graph_.add_edge(rank, node_of_set(*waiter.shared_peers.front(), true, true));
                at_best = 1;
                at_worst = snapshot_.exited.empty() ? 1 : WaitGraph::never;  // Those may not have called it.
                break;
        }
        needs_at_best_[rank] = waiter.doubt.empty() ? at_best : 0;
        needs_at_worst_[rank] = at_worst;
    }

    void judge(std::vector<Waiter>& waiters) const {
        const std::vector<bool> stuck_at_best = graph_.stuck_nodes(needs_at_best_);
        const std::vector<bool> stuck_at_worst = graph_.stuck_nodes(needs_at_worst_);
        for (Waiter& waiter : waiters) {
            const Rank rank = waiter.activity->rank;
            waiter.verdict = stuck_at_best[rank]    ? Verdict::deadlock
                             : stuck_at_worst[rank] ? Verdict::unknown
                                                    : Verdict::none;
        }
    }

private:
    /// Nothing if the operation needs only time.
    std::optional<WaitNode> blocker_of(const Operation& operation, const Waiter& waiter) {
        if (!waiter.has_known_peers(operation) ||
            std::cmp_greater_equal(operation.peer, snapshot_.rank_count))
            return node_of_unknown_peers_;
        if (operation.is_mismatched) return node_of_mismatches_;
        if (operation.peer >= 0 && snapshot_.exited.contains(operation.peer)) return operation.peer;
        if (matching_.is_under_way(*waiter.activity, operation)) return std::nullopt;
        if (operation.peer >= 0) return operation.peer;
        const bool is_collective = operation.kind == Operation::Kind::collective;
        return node_of_set(*sets_.senders_of(waiter, operation), is_collective && !operation.may_finish_early,
                           is_collective);
    }

    WaitNode add_node(const RankSet& awaited, std::uint32_t need_at_best, std::uint32_t need_at_worst) {
        const auto node = static_cast<WaitNode>(needs_at_best_.size());
        needs_at_best_.push_back(need_at_best);
        needs_at_worst_.push_back(need_at_worst);
        for (const Rank rank : awaited.to_vector())
            graph_.add_edge(node, rank < snapshot_.rank_count ? rank : node_of_unknown_peers_);
        return node;
    }

    /// It needs all of the ranks, or one.
    WaitNode node_of_set(const RankSet& ranks, bool needs_all_at_best, bool needs_all_at_worst) {
        const auto [known, is_new] =
            nodes_of_sets_.try_emplace({&ranks, needs_all_at_best, needs_all_at_worst});
        if (is_new)
            known->second =
                add_node(ranks, needs_all_at_best ? ranks.size() : 1, needs_all_at_worst ? ranks.size() : 1);
        return known->second;
    }

    const Snapshot& snapshot_;
    SharedSets& sets_;
    Matching matching_;
    WaitGraph graph_;
    std::vector<std::uint32_t> needs_at_best_;
    std::vector<std::uint32_t> needs_at_worst_;
    WaitNode node_of_unknown_peers_ = add_node({}, 0, WaitGraph::never);
    WaitNode node_of_mismatches_ = add_node({}, WaitGraph::never, WaitGraph::never);
    std::map<std::tuple<const RankSet*, bool, bool>, WaitNode> nodes_of_sets_;
};

/// The lowest `count` ranks that are in both. Its time does not grow with the size of `large`.
std::vector<Rank> first_common(const RankSet& ranks, const RankSet& large, std::size_t count) {
    std::vector<Rank> found;
    for (const auto [first, last] : ranks.ranges()) {
        for (Rank from = first; found.size() < count && from <= last; from = found.back() + 1) {
            const auto next = std::ranges::lower_bound(large.ranges(), from, {}, &RankSet::Range::last);
            if (next == large.ranges().end() || next->first > last) break;
            found.push_back(std::max(from, next->first));
        }
    }
    return found;
}

/// Follows each deadlocked rank to the first deadlocked one that it waits for.
std::vector<std::vector<Rank>> find_cycles(const std::vector<Waiter>& waiters, const RankSet& deadlocked,
                                           std::size_t rank_count) {
    // Of each shared set the first two are enough, because only one of them can be the waiter itself.
    std::unordered_map<const RankSet*, std::vector<Rank>> firsts_of_sets;
    std::vector<std::optional<Rank>> successors(rank_count);
    for (const Waiter& waiter : waiters) {
        if (waiter.verdict != Verdict::deadlock) continue;
        const Rank rank = waiter.activity->rank;
        RankSet candidates = waiter.on(1);
        for (const RankSet* set : waiter.shared_peers) {
            const auto [firsts, is_new] = firsts_of_sets.try_emplace(set);
            if (is_new) firsts->second = first_common(*set, deadlocked, 2);
            for (const Rank first : firsts->second) {
                if (first != rank) candidates.insert(first);
            }
        }
        if (const auto first = first_common(candidates, deadlocked, 1); !first.empty())
            successors[rank] = first.front();
    }
    return cycles_of(successors);
}

bool rests_on_time(const Waiter& waiter) {
    return !waiter.activity->queues.are_recorded ||
           std::ranges::any_of(waiter.operations, [&](const Operation* operation) {
               return (operation->may_finish_early || waiter.activity->other_work) &&
                      !operation->is_mismatched;
           });
}

/// A mark also changes when one of the two readings has partly failed. That does not count as movement.
bool has_moved(const RankActivity& before, const RankActivity& after) {
    const auto readable_parts = [](const RankActivity& activity) {
        return std::pair(activity.queues.are_readable(), !activity.call.empty() || activity.doubt.empty());
    };
    return before.mark != after.mark &&
           (readable_parts(before) == readable_parts(after) || (before.doubt.empty() && after.doubt.empty()));
}

}  // namespace

Snapshot confirmed(const Snapshot& first, Snapshot second) {
    second.missing.add(first.missing);
    const RankSet unread = second.missing.ranks();
    const std::vector<RankActivity>& earlier = first.activities.ranks;
    std::vector<RankActivity>& activities = second.activities.ranks;
    std::erase_if(activities, [&](const RankActivity& activity) { return unread.contains(activity.rank); });
    for (RankActivity& activity : activities) {
        const auto before = std::ranges::lower_bound(earlier, activity.rank, {}, &RankActivity::rank);
        if (before == earlier.end() || before->rank != activity.rank || has_moved(*before, activity)) {
            activity.has_advanced = before != earlier.end() && before->rank == activity.rank &&
                                    before->serial && activity.serial && before->serial != activity.serial;
            activity.call = activity.doubt = "";
        } else if (activity.futile_polls != 0 && activity.futile_polls == before->futile_polls) {
            activity.call = activity.doubt = "";  // It has polled once, and gone on.
        } else if (activity.doubt.empty()) {
            activity.doubt = activity.other_work != before->other_work
                                 ? "it is at work while its call is pending"
                                 : before->doubt;
        }
    }
    // What a rank sent just before it exited may still be on its way.
    const std::vector<Rank> just_exited = second.exited.without(first.exited).to_vector();
    for (const Rank rank : just_exited) activities.push_back({.rank = rank, .has_advanced = true});
    if (!just_exited.empty()) std::ranges::sort(activities, {}, &RankActivity::rank);
    second.exited = second.exited.common(first.exited);
    return second;
}

RankSet Waiter::on(std::size_t most_ranges) const {
    RankSet all = named_peers(*this);
    for (const RankSet* set : shared_peers) {
        if (set->ranges().size() <= most_ranges)
            all.insert(set->size() > 1 ? set->without(RankSet::only(activity->rank)) : *set);
    }
    return all;
}

RankSet Diagnosis::ranks_in_cycles() const {
    RankUnion ranks;
    for (const Rank rank : cycles | std::views::join) ranks.add(rank);
    return ranks.result();
}

Diagnosis diagnose(const Snapshot& snapshot) {
    Diagnosis diagnosis{snapshot.missing.ranks().empty() ? Verdict::none : Verdict::unknown};
    SharedSets sets(snapshot.activities.rank_sets, diagnosis);
    diagnosis.waiters.reserve(snapshot.activities.ranks.size());
    for (const RankActivity& activity : snapshot.activities.ranks) {
        if (auto wait = Wait::of(activity))
            find_wildcard_senders(diagnosis.waiters.emplace_back(Waiter{std::move(*wait)}), sets);
    }
    find_latecomers(diagnosis.waiters, RankSet::first(snapshot.rank_count).without(snapshot.exited), sets);

    Analysis analysis(snapshot, sets);
    for (const Waiter& waiter : diagnosis.waiters) analysis.add(waiter);
    analysis.judge(diagnosis.waiters);
    for (const Waiter& waiter : diagnosis.waiters) {
        diagnosis.verdict = std::max(diagnosis.verdict, waiter.verdict);
        if (waiter.verdict != Verdict::deadlock) continue;
        diagnosis.deadlocked.insert(waiter.activity->rank);
        diagnosis.rests_on_time |= rests_on_time(waiter) || !snapshot.exited.empty();
    }
    for (const CollectiveMismatch& mismatch : snapshot.activities.mismatches) {
        if (std::ranges::any_of(mismatch.groups, [&](const auto& group) {
                return group.ranks.overlaps(diagnosis.deadlocked);
            }))
            diagnosis.mismatches.push_back(&mismatch);
    }
    find_near_misses(diagnosis.waiters, snapshot);
    diagnosis.cycles = find_cycles(diagnosis.waiters, diagnosis.deadlocked, snapshot.rank_count);
    return diagnosis;
}

}  // namespace debugger_stop
