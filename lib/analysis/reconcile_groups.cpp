// What takes all ranks of a communicator to know: who can answer a wildcard, and who is late for a
// collective.

#include <map>
#include <unordered_map>

#include "recorded_ranks.hpp"

namespace debugger_stop {
namespace {

class Group {
public:
    void add_member(Rank rank, const Communicator& communicator) {
        members_.emplace_back(rank, &communicator);
    }

    /// None unless all members are known.
    RankSets::Id senders_to(const Communicator& receivers, Snapshot& snapshot) {
        const auto [known, is_new] = senders_.try_emplace(receivers.is_inter ? receivers.leader : 0);
        const auto others = is_new ? unread_members(snapshot) : std::nullopt;
        if (!others) return known->second;
        RankSet senders;
        for (const auto& [rank, communicator] : members_) {
            if (!receivers.is_inter || communicator->leader != receivers.leader) senders.insert(rank);
        }
        senders.insert(*others);
        return known->second = snapshot.activities.rank_sets.add(PackedRankSet::of(senders));
    }

    void judge(Operation& operation, const Communicator& own, Snapshot& snapshot) {
        const auto [known, is_new] = collectives_.try_emplace(operation.number);
        Collective& collective = known->second;
        if (is_new) collective = examine(operation.number, snapshot);

        const CollectiveCall* call = own.collective(operation.number);
        if (const auto others =
                call != nullptr ? collective.others_than.find(*call) : collective.others_than.end();
            others != collective.others_than.end()) {
            operation.is_mismatched = true;
            operation.latecomers = others->second;
        } else if (collective.all_are_known ||
                   (collective.latecomers != RankSets::none && !operation.may_finish_early)) {
            operation.latecomers = collective.latecomers;
            operation.is_matched = collective.latecomers == RankSets::none;
        } else {
            return;
        }
        operation.peer = Operation::any;
    }

private:
    struct Collective {
        RankSets::Id latecomers = RankSets::none;
        bool all_are_known = false;
        std::map<CollectiveCall, RankSets::Id> others_than;  ///< Empty unless it is mismatched.
    };

    /// Those that have exited, or were not read, or have no record of it. Nothing if they cannot be told.
    std::optional<RankSet> unread_members(const Snapshot& snapshot) const {
        const Communicator& any = *members_.front().second;
        if (members_.size() == any.size) return RankSet();
        if (any.members == RankSets::none && (any.size != snapshot.rank_count || any.is_inter))
            return std::nullopt;
        RankSet read;
        for (const auto& [rank, communicator] : members_) read.insert(rank);
        // A rank that was read and has no record of it may have done its part, and freed it.
        const RankSet unread =
            (any.members != RankSets::none ? snapshot.activities.rank_sets.at(any.members).unpack()
                                           : RankSet::first(snapshot.rank_count))
                .without(read);
        const bool any_was_read =
            std::ranges::any_of(snapshot.activities.ranks,
                                [&](const RankActivity& activity) { return unread.contains(activity.rank); });
        return any_was_read ? std::nullopt : std::optional(unread);
    }

    Collective examine(std::uint64_t number, Snapshot& snapshot) const {
        RankSet late;
        std::map<CollectiveCall, RankSet> by_call;
        for (const auto& [rank, communicator] : members_) {
            if (communicator->collectives < number) {
                late.insert(rank);
            } else if (const CollectiveCall* call = communicator->collective(number)) {
                by_call[*call].insert(rank);
            }
        }
        const auto unread = unread_members(snapshot);
        if (unread) late.insert(*unread);
        RankSets& sets = snapshot.activities.rank_sets;
        Collective collective{sets.add(PackedRankSet::of(late)), unread.has_value()};
        if (by_call.size() < 2) return collective;

        CollectiveMismatch mismatch{members_.front().second->name, number};
        for (const auto& [call, ranks] : by_call) mismatch.groups.push_back({call, ranks});
        std::ranges::stable_sort(mismatch.groups, {}, [](const auto& group) {
            return std::pair(group.ranks.size(), ~group.ranks.front());
        });
        // Each rank may have named another root. All are then said to wait for the largest group, and that
        // for the rest.
        const auto& [commonest, majority] = mismatch.groups.back();
        const RankSets::Id majority_id = sets.add(PackedRankSet::of(majority));
        RankUnion rest;
        for (const auto& [call, ranks] : by_call) {
            collective.others_than[call] = majority_id;
            if (call != commonest) rest.add(ranks);
        }
        collective.others_than[commonest] = sets.add(PackedRankSet::of(rest.result()));
        snapshot.activities.mismatches.push_back(std::move(mismatch));
        return collective;
    }

    std::vector<std::pair<Rank, const Communicator*>> members_;
    std::map<std::int32_t, RankSets::Id> senders_;  ///< By the leader of the receivers.
    std::map<std::uint64_t, Collective> collectives_;
};

bool needs_group(const RankActivity& activity, const Operation& operation) {
    return activity.queues.are_recorded && operation.awaited != Operation::Awaited::no &&
           activity.queues.communicator_of(operation).size > 0 &&
           (operation.kind == Operation::Kind::collective || operation.peer == Operation::any);
}

}  // namespace

void reconcile_groups(Snapshot& snapshot) {
    std::unordered_map<std::uint64_t, Group> groups;
    for (const RankActivity& activity : snapshot.activities.ranks) {
        for (const Operation& operation : activity.queues.operations) {
            if (needs_group(activity, operation))
                groups.try_emplace(activity.queues.communicator_of(operation).id);
        }
    }
    if (groups.empty()) return;

    for (const RankActivity& activity : snapshot.activities.ranks) {
        for (const Communicator& communicator : activity.queues.communicators) {
            const auto group = activity.queues.are_recorded ? groups.find(communicator.id) : groups.end();
            if (group != groups.end()) group->second.add_member(activity.rank, communicator);
        }
    }
    for (RankActivity& activity : snapshot.activities.ranks) {
        for (Operation& operation : activity.queues.operations) {
            if (!needs_group(activity, operation)) continue;
            Communicator& communicator = activity.queues.communicators[operation.communicator];
            Group& group = groups.at(communicator.id);
            if (operation.kind == Operation::Kind::collective) {
                group.judge(operation, communicator, snapshot);
            } else {
                communicator.senders = group.senders_to(communicator, snapshot);
            }
        }
    }
}

}  // namespace debugger_stop
