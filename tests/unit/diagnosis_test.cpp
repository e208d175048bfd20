#include <random>

#include "debugger_stop/analysis/deadlock.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

Operation awaiting(Queue queue, std::int32_t peer, std::int32_t tag = 0) {
    return {.queue = queue, .peer = peer, .tag = tag, .awaited = Operation::Awaited::yes};
}

RankActivity in_call(Rank rank, const std::string& call, std::vector<Operation> operations,
                     std::size_t ranks = 4) {
    return {rank, {{{0, "MPI_COMM_WORLD", RankSet::first(ranks)}}, std::move(operations)}, call};
}

RankActivity receiving(Rank rank, std::int32_t peer) {
    return in_call(rank, "MPI_Recv", {awaiting(Queue::receive, peer)});
}

TEST(Diagnosis, ASendAndItsReceiveAreNoDeadlockUnlessTheirTagsDiffer) {
    const auto verdict = [](std::int32_t source, std::int32_t tag) {
        return diagnose({2,
                         {in_call(0, "MPI_Send", {awaiting(Queue::send, 1, 7)}, 2),
                          in_call(1, "MPI_Recv", {awaiting(Queue::receive, source, tag)}, 2)}})
            .verdict;
    };
    EXPECT_EQ(verdict(0, 7), Verdict::none);
    EXPECT_EQ(verdict(Operation::any, Operation::any), Verdict::none);
    EXPECT_EQ(verdict(0, 8), Verdict::deadlock);
}

TEST(Diagnosis, ARankInFinalizeSendsNoMore) {
    const Evidence evidence{3, {receiving(0, 2), {1}, in_call(2, "MPI_Finalize", {})}};
    const Diagnosis diagnosis = diagnose(evidence);
    EXPECT_EQ(diagnosis.cycles, (std::vector<std::vector<Rank>>{{0, 2}}));
    EXPECT_EQ(diagnosis.waiters.back().on().to_string(), "0-1");
    EXPECT_EQ(diagnose({2, {in_call(0, "MPI_Finalize", {}), in_call(1, "MPI_Finalize", {})}}).verdict,
              Verdict::none);
}

TEST(Diagnosis, WhatCouldNotBeReadIsNeitherHealthyNorStuck) {
    EXPECT_EQ(diagnose({2, {receiving(0, 1)}}).verdict, Verdict::unknown);
    EXPECT_EQ(diagnose({2, {{0}}, {}, RankSet::parse("1")}).verdict, Verdict::unknown);
    EXPECT_EQ(diagnose({1, {receiving(0, 5)}}).verdict, Verdict::unknown);
    EXPECT_EQ(diagnose({3, {receiving(0, 1), receiving(1, 0)}, {}, RankSet::parse("2")}).verdict,
              Verdict::deadlock);
}

TEST(Diagnosis, ARankThatMovedOrExitedBetweenTheLooksMayStillHaveSent) {
    const Evidence first{2, {receiving(0, 1), receiving(1, 0)}};
    Evidence moved = first;
    ++moved.looks[1].mark;
    const Evidence exited{2, {receiving(0, 1)}, RankSet::parse("1")};
    EXPECT_EQ(diagnose(confirmed(first, first)).verdict, Verdict::deadlock);
    EXPECT_EQ(diagnose(confirmed(first, moved)).verdict, Verdict::none);
    EXPECT_EQ(diagnose(confirmed(first, exited)).verdict, Verdict::none);
    EXPECT_EQ(diagnose(confirmed(exited, exited)).verdict, Verdict::deadlock);
}

TEST(Diagnosis, ALookThatFailedIsNoMovement) {
    const Evidence seen{2, {receiving(0, 1), receiving(1, 0)}};
    Evidence failed = seen;
    failed.looks[1] = {1, Queues::unavailable("crashed"), "MPI_Recv", "", "crashed", 99};
    EXPECT_EQ(diagnose(confirmed(seen, failed)).verdict, Verdict::unknown);
    EXPECT_EQ(diagnose(confirmed(failed, seen)).verdict, Verdict::unknown);
}

/// Lets ranks go on, again and again, until no further one can.
std::vector<bool> goes_on_by_trial(const Evidence& evidence) {
    std::vector<bool> goes_on(evidence.rank_count);
    const auto is_met = [&](const Operation& operation) -> bool {
        return operation.peer == Operation::any ? std::ranges::count(goes_on, true) > 0
                                                : goes_on[operation.peer];
    };
    for (std::size_t round = 0; round < evidence.rank_count; ++round) {
        for (const RankActivity& look : evidence.looks) {
            const auto& operations = look.queues.operations;
            goes_on[look.rank] = look.call == "MPI_Waitany" ? std::ranges::any_of(operations, is_met)
                                                            : std::ranges::all_of(operations, is_met);
        }
    }
    return goes_on;
}

TEST(Diagnosis, AgreesWithTrialOnRandomWaitsAndNamesOnlyTrueCycles) {
    std::mt19937 random(8);
    constexpr Rank ranks = 7;
    for (int round = 0; round < 500; ++round) {
        Evidence evidence{ranks};
        for (Rank rank = 0; rank < ranks; ++rank) {
            std::vector<Operation> operations(1 + random() % 3);
            for (Operation& operation : operations)
                operation = awaiting(Queue::receive, static_cast<std::int32_t>(random() % (ranks + 1)) - 1);
            if (const auto kind = random() % 10; kind == 0) {
                evidence.exited.insert(rank);
            } else {
                evidence.looks.push_back(
                    kind == 1
                        ? RankActivity{rank}
                        : in_call(rank, kind % 2 == 0 ? "MPI_Waitall" : "MPI_Waitany", operations, ranks));
            }
        }
        const std::vector<bool> goes_on = goes_on_by_trial(evidence);
        const Diagnosis diagnosis = diagnose(evidence);
        std::map<Rank, RankSet> stuck_on;
        for (const Waiter& waiter : diagnosis.waiters) {
            ASSERT_EQ(waiter.verdict, goes_on[waiter.look->rank] ? Verdict::none : Verdict::deadlock)
                << round;
            if (waiter.verdict == Verdict::deadlock) stuck_on[waiter.look->rank] = waiter.on();
        }
        ASSERT_TRUE(!diagnosis.cycles.empty() || stuck_on.empty() || !evidence.exited.empty()) << round;
        for (const auto& cycle : diagnosis.cycles) {
            for (std::size_t i = 0; i < cycle.size(); ++i)
                ASSERT_TRUE(stuck_on[cycle[i]].contains(cycle[(i + 1) % cycle.size()])) << round;
        }
    }
}

}  // namespace
}  // namespace debugger_stop
