#include <random>

#include <nlohmann/json.hpp>

#include "debugger_stop/analysis/deadlock.hpp"
#include "debugger_stop/formats/deadlock.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

Operation awaiting(Queue queue, std::int32_t peer, std::int32_t tag = 0) {
    return {.queue = queue, .peer = peer, .tag = tag, .awaited = Operation::Awaited::yes};
}

/// Its wildcards are answered by the first set of snapshot_of(), which is all ranks.
RankActivity in_call(Rank rank, const std::string& call, std::vector<Operation> operations) {
    return {rank, {{{0, "MPI_COMM_WORLD", 1}}, std::move(operations)}, call};
}

Snapshot snapshot_of(std::size_t ranks, std::vector<RankActivity> activities, const RankSet& exited = {},
                     const RankSet& unread = {}) {
    Snapshot snapshot{.rank_count = ranks, .exited = exited, .activities = {std::move(activities)}};
    snapshot.activities.rank_sets.add(PackedRankSet::of(RankSet::first(ranks)));
    snapshot.missing.add(unread, "it could not be read");
    return snapshot;
}

RankActivity receiving(Rank rank, std::int32_t peer) {
    return in_call(rank, "MPI_Recv", {awaiting(Queue::receive, peer)});
}

TEST(Diagnosis, ASendAndItsReceiveAreNoDeadlockUnlessTheirTagsDiffer) {
    const auto verdict = [](std::int32_t source, std::int32_t tag) {
        return diagnose(snapshot_of(2, {in_call(0, "MPI_Send", {awaiting(Queue::send, 1, 7)}),
                                        in_call(1, "MPI_Recv", {awaiting(Queue::receive, source, tag)})}))
            .verdict;
    };
    EXPECT_EQ(verdict(0, 7), Verdict::none);
    EXPECT_EQ(verdict(Operation::any, Operation::any), Verdict::none);
    EXPECT_EQ(verdict(0, 8), Verdict::deadlock);
}

TEST(Diagnosis, ARankInFinalizeSendsNoMore) {
    const Snapshot snapshot = snapshot_of(3, {receiving(0, 2), {1}, in_call(2, "MPI_Finalize", {})});
    const Diagnosis diagnosis = diagnose(snapshot);
    EXPECT_EQ(diagnosis.cycles, (std::vector<std::vector<Rank>>{{0, 2}}));
    EXPECT_EQ(diagnosis.waiters.back().on().to_string(), "0-1");
    EXPECT_EQ(
        diagnose(snapshot_of(2, {in_call(0, "MPI_Finalize", {}), in_call(1, "MPI_Finalize", {})})).verdict,
        Verdict::none);
}

TEST(Diagnosis, WhatCouldNotBeReadIsNeitherHealthyNorStuck) {
    EXPECT_EQ(diagnose(snapshot_of(2, {receiving(0, 1)})).verdict, Verdict::unknown);
    EXPECT_EQ(diagnose(snapshot_of(2, {{0}}, {}, RankSet::parse("1"))).verdict, Verdict::unknown);
    EXPECT_EQ(diagnose(snapshot_of(1, {receiving(0, 5)})).verdict, Verdict::unknown);
    EXPECT_EQ(diagnose(snapshot_of(3, {receiving(0, 1), receiving(1, 0)}, {}, RankSet::parse("2"))).verdict,
              Verdict::deadlock);
}

TEST(Diagnosis, ARankThatMovedOrExitedBetweenTheLooksMayStillHaveSent) {
    const Snapshot first = snapshot_of(2, {receiving(0, 1), receiving(1, 0)});
    Snapshot moved = first;
    ++moved.activities.ranks[1].mark;
    const Snapshot exited = snapshot_of(2, {receiving(0, 1)}, RankSet::parse("1"));
    EXPECT_EQ(diagnose(confirmed(first, first)).verdict, Verdict::deadlock);
    EXPECT_EQ(diagnose(confirmed(first, moved)).verdict, Verdict::none);
    EXPECT_EQ(diagnose(confirmed(first, exited)).verdict, Verdict::none);
    EXPECT_EQ(diagnose(confirmed(exited, exited)).verdict, Verdict::deadlock);
}

TEST(Diagnosis, ALookThatFailedIsNoMovement) {
    const Snapshot seen = snapshot_of(2, {receiving(0, 1), receiving(1, 0)});
    Snapshot failed = seen;
    failed.activities.ranks[1] = {1, Queues::unavailable("crashed"), "MPI_Recv", Pool<Frame>::none, "crashed",
                                  99};
    EXPECT_EQ(diagnose(confirmed(seen, failed)).verdict, Verdict::unknown);
    EXPECT_EQ(diagnose(confirmed(failed, seen)).verdict, Verdict::unknown);
}

/// Lets ranks go on, again and again, until no further one can.
std::vector<bool> goes_on_by_trial(const Snapshot& snapshot) {
    std::vector<bool> goes_on(snapshot.rank_count);
    const auto is_met = [&](const Operation& operation) -> bool {
        return operation.peer == Operation::any ? std::ranges::contains(goes_on, true)
                                                : goes_on[operation.peer];
    };
    for (std::size_t round = 0; round < snapshot.rank_count; ++round) {
        for (const RankActivity& activity : snapshot.activities.ranks) {
            const auto& operations = activity.queues.operations;
            goes_on[activity.rank] = activity.call == "MPI_Waitany" ? std::ranges::any_of(operations, is_met)
                                                                    : std::ranges::all_of(operations, is_met);
        }
    }
    return goes_on;
}

TEST(Diagnosis, AgreesWithTrialOnRandomWaitsAndNamesOnlyTrueCycles) {
    std::mt19937 random(8);
    constexpr Rank ranks = 7;
    for (int round = 0; round < 500; ++round) {
        Snapshot snapshot = snapshot_of(ranks, {});
        for (Rank rank = 0; rank < ranks; ++rank) {
            std::vector<Operation> operations(1 + random() % 3);
            for (Operation& operation : operations)
                operation = awaiting(Queue::receive, static_cast<std::int32_t>(random() % (ranks + 1)) - 1);
            if (const auto kind = random() % 10; kind == 0) {
                snapshot.exited.insert(rank);
            } else {
                snapshot.activities.ranks.push_back(
                    kind == 1 ? RankActivity{rank}
                              : in_call(rank, kind % 2 == 0 ? "MPI_Waitall" : "MPI_Waitany", operations));
            }
        }
        const std::vector<bool> goes_on = goes_on_by_trial(snapshot);
        const Diagnosis diagnosis = diagnose(snapshot);
        std::map<Rank, RankSet> stuck_on;
        for (const Waiter& waiter : diagnosis.waiters) {
            ASSERT_EQ(waiter.verdict, goes_on[waiter.activity->rank] ? Verdict::none : Verdict::deadlock)
                << round;
            if (waiter.verdict == Verdict::deadlock) stuck_on[waiter.activity->rank] = waiter.on();
        }
        ASSERT_TRUE(!diagnosis.cycles.empty() || stuck_on.empty() || !snapshot.exited.empty()) << round;
        for (const auto& cycle : diagnosis.cycles) {
            for (std::size_t i = 0; i < cycle.size(); ++i)
                ASSERT_TRUE(stuck_on[cycle[i]].contains(cycle[(i + 1) % cycle.size()])) << round;
        }
    }
}

/// The even ranks are in `call`. The odd ones each wait for any odd rank.
Snapshot strided_snapshot(Rank ranks, const std::string& call) {
    Snapshot snapshot = snapshot_of(ranks, {});
    RankSet odd;
    for (Rank rank = 1; rank < ranks; rank += 2) odd.insert(rank);
    const RankSets::Id senders = snapshot.activities.rank_sets.add(PackedRankSet::of(odd));
    for (Rank rank = 0; rank < ranks; ++rank) {
        snapshot.activities.ranks.push_back(rank % 2 == 0 ? in_call(rank, call, {})
                                                          : receiving(rank, Operation::any));
        snapshot.activities.ranks.back().queues.communicators[0].senders = senders;
    }
    return snapshot;
}

TEST(DeadlockJson, ListsTheRanksOfSmallSetsInEachWait) {
    const Snapshot snapshot = strided_snapshot(6, "MPI_Finalize");
    const auto json = nlohmann::json::parse(deadlock_json(snapshot, diagnose(snapshot)));
    EXPECT_EQ(json["waits"][0]["on"], "1,3,5");
    EXPECT_EQ(json["waits"][3]["on"], "1,5");
    EXPECT_EQ(json["cycles"].dump(), "[[1,3]]");
    EXPECT_FALSE(json.contains("sets"));
}

TEST(DeadlockJson, StatesALargeStridedSetOnce) {
    constexpr Rank ranks = 4000;
    const Snapshot snapshot = strided_snapshot(ranks, "MPI_Finalize");
    const std::string text = deadlock_json(snapshot, diagnose(snapshot));
    EXPECT_LT(text.size(), 120 * ranks);

    const auto json = nlohmann::json::parse(text);
    EXPECT_EQ(json["verdict"], "deadlock");
    EXPECT_EQ(json["cycles"].dump(), "[[1,3]]");
    for (const auto& wait : {json["waits"][0], json["waits"][1]}) {
        const RankSet awaited =
            RankSet::parse(json["sets"][wait["on_sets"][0].get<int>()].get<std::string>());
        EXPECT_EQ(awaited.size(), ranks / 2);
        EXPECT_EQ(awaited.front(), 1);
    }
}

}  // namespace
}  // namespace debugger_stop
