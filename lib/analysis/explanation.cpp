#include "debugger_stop/analysis/explanation.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "debugger_stop/analysis/stragglers.hpp"
#include "debugger_stop/model/libraries.hpp"

namespace debugger_stop {
namespace {

using Motion = RankProfile::Motion;

/// The ranks that have gone on from a collective for which others are late. They count as waiting, whatever
/// they do meanwhile, unless those others have gone on in the same way.
RankSet held_up_in_background(const Diagnosis& diagnosis) {
    std::map<const RankSet*, RankSet> by_latecomers;
    RankSet all;
    for (const Waiter& waiter : diagnosis.waiters) {
        if (!waiter.waits_in_background()) continue;
        by_latecomers[waiter.shared_peers.front()].insert(waiter.activity->rank);
        all.insert(waiter.activity->rank);
    }
    RankUnion held_up;
    for (const auto& [latecomers, ranks] : by_latecomers) {
        if (!latecomers->without(all).empty()) held_up.add(ranks);
    }
    return held_up.result();
}

/// Each living rank that was asked about is in one of these.
struct RankKinds {
    RankSet crashed;
    RankSet stopped;
    RankSet advancing;
    RankSet computing;
    RankSet waiting;  ///< In MPI, and getting nowhere.
    RankSet still;    ///< The same outside MPI.
    RankSet unknown;

    RankKinds(const Snapshot& snapshot, const Diagnosis& diagnosis) {
        RankSet has_advanced;
        RankSet polls;
        for (const RankActivity& activity : snapshot.activities.ranks) {
            if (activity.has_advanced) has_advanced.insert(activity.rank);
            if (is_polling_call(activity.call)) polls.insert(activity.rank);
        }
        const RankSet held_up = held_up_in_background(diagnosis);

        const auto kind_of = [&](const RankProfile& profile) -> RankSet& {
            if (profile.state == ProcessState::crashed) return crashed;
            if (profile.state == ProcessState::stopped || profile.state == ProcessState::traced)
                return stopped;
            if (profile.motion == Motion::advances || has_advanced.contains(profile.rank) ||
                profile.state == ProcessState::exited)
                return advancing;
            if (held_up.contains(profile.rank)) return waiting;
            if (profile.motion == Motion::computes) return computing;
            if (profile.motion == Motion::unknown) return unknown;
            return profile.is_mostly_in_call() || polls.contains(profile.rank) ? waiting : still;
        };
        for (const RankProfile& profile : snapshot.sampling.profiles.ranks)
            kind_of(profile).insert(profile.rank);
        for (const Crash& crash : snapshot.crashes) crashed.insert(crash.rank);
        unknown.insert(snapshot.missing.ranks());
    }
};

/// Whom the waiting ranks wait for. Following that from rank to rank ends at those of them that do not wait.
struct AwaitedRanks {
    RankSet needed;
    RankSet helpful;  ///< Any one of several would do, or the wait is only for the job's end.
    bool all_are_known = true;

    AwaitedRanks(const Diagnosis& diagnosis, const RankSet& waiting) {
        std::array<RankUnion, 2> by_need;
        std::set<std::pair<const RankSet*, bool>> added;
        RankUnion at_the_end;
        std::size_t known = 0;
        for (const Waiter& waiter : diagnosis.waiters) {
            if (!waiting.contains(waiter.activity->rank)) continue;
            if (waiter.need == Wait::Need::everyone) {
                if (added.emplace(waiter.shared_peers.front(), false).second)
                    at_the_end.add(*waiter.shared_peers.front());
                ++known;
                continue;
            }
            const bool needs_all = waiter.need == Wait::Need::all || waiter.operations.size() == 1;
            bool has_peers = false;
            for (const Operation* operation : waiter.operations) {
                if (operation->peer < 0 || waiter.awaits_latecomers) continue;
                by_need[needs_all].add(static_cast<Rank>(operation->peer));
                has_peers = true;
            }
            for (const RankSet* set : waiter.shared_peers) {
                if (added.emplace(set, waiter.awaits_latecomers).second)
                    by_need[waiter.awaits_latecomers].add(*set);
                has_peers |= !set->empty();
            }
            known += has_peers ? 1 : 0;
        }
        needed = by_need[true].result().without(waiting);
        helpful = by_need[false].result().without(waiting);
        if (needed.empty() && helpful.empty()) helpful = at_the_end.result().without(waiting);
        all_are_known = known == waiting.size();
    }
};

/// The ranks that do not do what most of them do. None if there is no majority.
RankSet minority_by_profile(const Snapshot& snapshot, const RankSet& ranks) {
    std::map<std::pair<Pool<Frame>::Id, std::string_view>, RankSet> groups;
    for (const RankProfile& profile : snapshot.sampling.profiles.ranks) {
        if (ranks.contains(profile.rank))
            groups[{profile.commonest().place,
                    profile.is_mostly_in_call() ? profile.in_call.what : std::string_view()}]
                .insert(profile.rank);
    }
    for (const auto& [pastime, group] : groups) {
        if (group.size() * 2 > ranks.size()) return ranks.without(group);
    }
    return {};
}

/// The ranks that are in a cycle only because a few others have gone on to MPI_Finalize without them.
RankSet left_behind(const Diagnosis& diagnosis) {
    RankSet finishing;
    std::size_t others = 0;
    for (const Waiter& waiter : diagnosis.waiters) {
        if (waiter.need == Wait::Need::everyone) {
            finishing.insert(waiter.activity->rank);
        } else if (waiter.verdict != Verdict::none && !waiter.operations.empty()) {
            ++others;
        }
    }
    if (finishing.size() >= others) return {};
    RankUnion ranks;
    for (const std::vector<Rank>& cycle : diagnosis.cycles) {
        if (std::ranges::none_of(cycle, [&](Rank rank) { return finishing.contains(rank); })) continue;
        for (const Rank rank : cycle) ranks.add(rank);
    }
    return ranks.result().without(finishing);
}

RankSet culprits_of_deadlock(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    RankUnion culprits;
    for (const CollectiveMismatch* mismatch : diagnosis.mismatches) {
        const auto& groups = mismatch->groups;
        const bool has_majority = groups.back().ranks.size() > groups[groups.size() - 2].ranks.size();
        for (std::size_t group = 0; group < groups.size() - (has_majority ? 1 : 0); ++group)
            culprits.add(groups[group].ranks);
    }
    if (!diagnosis.mismatches.empty()) return culprits.result();

    // A cycle that passes through a collective is the fault of the few who are outside that.
    std::map<const RankSet*, RankSet> by_latecomers;
    for (const Waiter& waiter : diagnosis.waiters) {
        if (waiter.verdict != Verdict::deadlock) continue;
        if (waiter.awaits_latecomers)
            by_latecomers[waiter.shared_peers.front()].insert(waiter.activity->rank);
        for (const Operation* operation : waiter.operations) {
            if (operation->peer >= 0 && snapshot.exited.contains(operation->peer))
                culprits.add(operation->peer);
        }
    }
    RankUnion blameless;
    blameless.add(left_behind(diagnosis));
    for (const auto& [latecomers, members] : by_latecomers) {
        if (members.size() > latecomers->size()) blameless.add(members);
        culprits.add(latecomers->common(snapshot.exited));
    }
    RankSet cyclic = diagnosis.ranks_in_cycles();
    // A wildcard in a cycle waits for each of its senders as much as for the one that the cycle passes
    // through.
    std::set<const RankSet*> wildcards;
    for (const Waiter& waiter : diagnosis.waiters) {
        if (!waiter.awaits_latecomers && cyclic.contains(waiter.activity->rank))
            wildcards.insert(waiter.shared_peers.begin(), waiter.shared_peers.end());
    }
    for (const RankSet* senders : wildcards) cyclic.insert(senders->common(diagnosis.deadlocked));
    const RankSet blamed = cyclic.without(blameless.result());
    culprits.add(blamed.empty() ? cyclic : blamed);
    const RankSet all = culprits.result();
    return all.empty() ? snapshot.exited : all;
}

/// The ranks that poll for what nobody who can act will send.
RankSet futile_pollers(const Diagnosis& diagnosis, const RankSet& waiting) {
    RankSet pollers;
    for (const Waiter& waiter : diagnosis.waiters) {
        if (waiter.verdict == Verdict::unknown && is_polling_call(waiter.activity->call) &&
            !waiter.operations.empty())
            pollers.insert(waiter.activity->rank);
    }
    return pollers.common(waiting);
}

struct Blame {
    Cause cause = Cause::unknown;
    RankSet culprits;
    bool is_certain = true;
};

/// For a step in which no rank has crashed, is stopped or is deadlocked.
Blame follow_waits(const Snapshot& snapshot, const Diagnosis& diagnosis, const RankKinds& kinds) {
    const AwaitedRanks awaited(diagnosis, kinds.waiting);
    const bool most_advance = kinds.advancing.size() >= kinds.waiting.size() + kinds.still.size();
    const bool any_moves = !kinds.advancing.empty() || !kinds.computing.empty();

    if (const RankSet blockers = awaited.needed.common(kinds.still); !blockers.empty() && !most_advance)
        return {Cause::blocked, blockers};
    if (!awaited.helpful.empty() && awaited.needed.empty() && awaited.helpful.without(kinds.still).empty() &&
        !most_advance)
        return {Cause::blocked, awaited.helpful};
    if (const RankSet late = awaited.needed.common(kinds.computing);
        !late.empty() && !most_advance && late.size() <= kinds.waiting.size())
        return {Cause::straggler, late};
    if (any_moves) {
        const RankSet stragglers = find_stragglers(snapshot.sampling.profiles);
        if (const RankSet moving = stragglers.without(kinds.still); !moving.empty())
            return {Cause::straggler, moving};
        if (!stragglers.empty() && kinds.advancing.empty() && !kinds.waiting.empty())
            return {Cause::blocked, stragglers, false};
        return {Cause::progressing};
    }

    if (const RankSet pollers = futile_pollers(diagnosis, kinds.waiting);
        !pollers.empty() && kinds.unknown.empty())
        return {Cause::blocked, pollers, false};
    if (!kinds.unknown.empty()) {
        const RankSet unread = awaited.needed.common(kinds.unknown);
        return {Cause::unknown,
                !unread.empty() || kinds.waiting.empty() || awaited.all_are_known ? unread : kinds.still,
                false};
    }
    if (kinds.waiting.empty() && !kinds.still.empty()) {
        const RankSet odd = minority_by_profile(snapshot, kinds.still);
        return {Cause::blocked, odd.empty() ? kinds.still : odd, odd.empty()};
    }
    if (!awaited.all_are_known && !kinds.still.empty()) return {Cause::blocked, kinds.still, false};
    return {Cause::unknown, minority_by_profile(snapshot, kinds.waiting), false};
}

}  // namespace

Explanation explain(const Snapshot& snapshot) {
    Diagnosis diagnosis = diagnose(snapshot);
    const RankKinds kinds(snapshot, diagnosis);
    Blame blame = !kinds.crashed.empty() ? Blame{Cause::crashed, kinds.crashed}
                  : diagnosis.verdict == Verdict::deadlock
                      ? Blame{Cause::deadlock, culprits_of_deadlock(snapshot, diagnosis)}
                  : !kinds.stopped.empty() ? Blame{Cause::stopped, kinds.stopped}
                                           : follow_waits(snapshot, diagnosis, kinds);
    std::optional<bool> is_progressing;
    if (!kinds.advancing.empty() || !kinds.computing.empty()) {
        is_progressing = true;
    } else if (snapshot.sampling.profiles.ranks.empty()
                   ? diagnosis.deadlocked.size() + snapshot.exited.size() == snapshot.rank_count
                   : kinds.unknown.empty()) {
        is_progressing = false;
    }
    return {blame.cause, std::move(blame.culprits), blame.is_certain, is_progressing, std::move(diagnosis)};
}

}  // namespace debugger_stop
