#include "debugger_stop/formats/explanation.hpp"

#include <random>

#include "debugger_stop/analysis/reconcile.hpp"
#include "debugger_stop/analysis/stragglers.hpp"
#include "debugger_stop/model/recording.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

/// What the recorders of a job on MPI_COMM_WORLD would show.
class RecordedJob {
public:
    explicit RecordedJob(Rank size)
        : snapshot_{.rank_count = size, .placements = {{"n1", RankSet::first(size)}}} {
        for (Rank rank = 0; rank < size; ++rank) {
            Queues& queues = snapshot_.activities.ranks.emplace_back(RankActivity{rank}).queues;
            queues.are_recorded = true;
            queues.communicators.push_back({.name = "MPI_COMM_WORLD", .size = size});
            for (Rank peer = 0; peer < size; ++peer) queues.channels.push_back({.peer = peer});
        }
    }

    /// Its call has returned.
    void send(Rank from, Rank to, std::int32_t tag) {
        MessageCounts& counts = queues_of(from).channels[to];
        counts.latest.push_back({++counts.sent, tag, 4});
        counts.sent_tags += recording::tag_digest(tag);
    }

    void receive(Rank to, Rank from, std::int32_t tag) {
        ++queues_of(to).channels[from].received;
        queues_of(to).channels[from].received_tags += recording::tag_digest(tag);
    }

    void forget_sends(Rank from, Rank to) { queues_of(from).channels[to].latest.clear(); }

    void wait_to_receive(Rank rank, std::int32_t from, std::int32_t tag,
                         const std::string& call = "MPI_Recv") {
        wait(rank, call, {.peer = from, .tag = tag});
    }

    void wait_to_send(Rank rank, Rank to, std::int32_t tag, const std::string& call) {
        send(rank, to, tag);
        wait(rank, call,
             {.queue = Queue::send,
              .peer = static_cast<std::int32_t>(to),
              .tag = tag,
              .may_finish_early = call == "MPI_Send",
              .number = queues_of(rank).channels[to].sent});
    }

    void wait_in_collective(Rank rank, const std::string& call, std::int32_t root = -1) {
        Communicator& world = queues_of(rank).communicators.front();
        world.latest_collectives.insert(world.latest_collectives.begin(), {call, root});
        wait(rank, call,
             {.peer = Operation::unknown_peer,
              .kind = Operation::Kind::collective,
              .may_finish_early = root >= 0,
              .number = ++world.collectives});
    }

    void finalize(Rank rank) { snapshot_.activities.ranks[rank].call = "MPI_Finalize"; }

    void free_communicator(Rank rank) { queues_of(rank) = {.are_recorded = true}; }

    const Snapshot& reconciled() {
        reconcile(snapshot_);
        return snapshot_;
    }

private:
    Queues& queues_of(Rank rank) { return snapshot_.activities.ranks[rank].queues; }

    void wait(Rank rank, const std::string& call, Operation operation) {
        operation.awaited = Operation::Awaited::yes;
        queues_of(rank).operations.push_back(operation);
        snapshot_.activities.ranks[rank].call = call;
    }

    Snapshot snapshot_;
};

TEST(Reconciling, AMessageThatWasSentIsNoDeadlockHoweverLateItIs) {
    for (const auto& [tag, verdict] : {std::pair(7, Verdict::none), {8, Verdict::deadlock}}) {
        RecordedJob job(2);
        job.send(1, 0, tag);
        job.wait_to_receive(0, 1, 7);
        job.wait_to_receive(1, 0, 1);
        const Diagnosis diagnosis = diagnose(job.reconciled());
        EXPECT_EQ(diagnosis.verdict, verdict);
        EXPECT_FALSE(diagnosis.rests_on_time);
    }
}

TEST(Reconciling, OneMessageSatisfiesOneReceive) {
    RecordedJob job(2);
    job.send(1, 0, 7);
    job.wait_to_receive(0, 1, 7, "MPI_Waitall");
    job.wait_to_receive(0, 1, 7, "MPI_Waitall");
    job.wait_to_receive(1, 0, 1);
    EXPECT_EQ(diagnose(job.reconciled()).verdict, Verdict::deadlock);
}

TEST(Reconciling, ASendThatMayBeBufferedIsStuckOnlyAfterTime) {
    for (const std::string call : {"MPI_Send", "MPI_Ssend"}) {
        RecordedJob job(2);
        job.wait_to_send(0, 1, 7, call);
        job.wait_to_send(1, 0, 7, call);
        const Diagnosis diagnosis = diagnose(job.reconciled());
        EXPECT_EQ(diagnosis.verdict, Verdict::deadlock);
        EXPECT_EQ(diagnosis.rests_on_time, call == "MPI_Send");
    }
}

TEST(Blame, FallsOnTheFewWhoAreInFinalizeOrOnTheFewWhoAreNot) {
    RecordedJob early(4);
    early.wait_to_receive(0, 2, 7);
    early.wait_to_receive(1, 0, 7);
    early.finalize(2);
    early.wait_to_receive(3, 0, 7);
    EXPECT_EQ(explain(early.reconciled()).culprits, RankSet::only(2));

    RecordedJob late(4);
    late.wait_to_receive(1, 0, 7);
    for (const Rank rank : {0, 2, 3}) late.finalize(rank);
    EXPECT_EQ(explain(late.reconciled()).culprits, RankSet::only(1));
}

TEST(Reconciling, ASenderThatHasFreedTheCommunicatorMayHaveSent) {
    RecordedJob job(2);
    job.wait_to_receive(0, 1, 7);
    job.free_communicator(1);
    const Snapshot& snapshot = job.reconciled();
    EXPECT_THAT(std::string(diagnose(snapshot).waiters.front().doubt), ::testing::HasSubstr("no record"));
}

TEST(Reconciling, ASenderThatHasFreedTheCommunicatorAndFinishesIsStuckOnlyAfterTime) {
    RecordedJob job(2);
    job.wait_to_receive(0, 1, 7);
    job.free_communicator(1);
    job.finalize(1);
    const Diagnosis diagnosis = diagnose(job.reconciled());
    EXPECT_EQ(diagnosis.verdict, Verdict::deadlock);
    EXPECT_TRUE(diagnosis.rests_on_time);
}

TEST(Reconciling, EqualCountsOfOtherTagsProveNothing) {
    RecordedJob job(2);
    job.receive(0, 1, 1);  // As for a request that was freed before its message came.
    job.send(1, 0, 2);
    job.wait_to_receive(0, 1, 2);
    job.wait_to_receive(1, 0, 1);
    EXPECT_NE(diagnose(job.reconciled()).verdict, Verdict::deadlock);
}

TEST(Reconciling, FindsTheUnreceivedTagsOrSaysThatItCannot) {
    std::mt19937 random(17);
    unsigned found = 0;
    for (int round = 0; round < 500; ++round) {
        RecordedJob job(2);
        std::multiset<std::int32_t> unreceived;
        for (unsigned left = random() % 14; left > 0; --left) {
            const auto tag = static_cast<std::int32_t>(random() % 5);
            job.send(1, 0, tag);
            random() % 3 == 0 ? void(unreceived.insert(tag)) : job.receive(0, 1, tag);
        }
        if (round % 5 == 0) job.forget_sends(1, 0);
        const Queues& queues = job.reconciled().activities.ranks[0].queues;
        if (!queues.obstacle(Queue::unexpected).empty()) {
            EXPECT_GT(unreceived.size(), 1);
            continue;
        }
        std::multiset<std::int32_t> listed;
        for (const Operation& operation : queues.operations) listed.insert(operation.tag);
        EXPECT_EQ(listed, unreceived);
        ++found;
    }
    EXPECT_GT(found, 400);
}

TEST(Explaining, SaysAMismatchOutright) {
    RecordedJob job(4);
    for (Rank rank = 0; rank < 4; ++rank) job.wait_in_collective(rank, "MPI_Bcast", rank == 2 ? 1 : 0);
    const Snapshot& snapshot = job.reconciled();
    EXPECT_THAT(explanation_text(snapshot, explain(snapshot)),
                ::testing::HasSubstr(
                    "deadlocked by rank 2 on n1\n  rank 2 calls MPI_Bcast with root 1 where ranks 0-1,3 call "
                    "MPI_Bcast with root 0, as collective 1 of MPI_COMM_WORLD\n"));
}

TEST(Explaining, ACollectiveThatAllHaveStartedNeedsOnlyTime) {
    RecordedJob job(3);
    for (Rank rank = 0; rank < 3; ++rank) job.wait_in_collective(rank, "MPI_Allreduce");
    EXPECT_EQ(diagnose(job.reconciled()).verdict, Verdict::none);
}

TEST(Stragglers, ChanceMakesHardlyAnyAndARankThatIsTwiceAsSlowIsOne) {
    std::mt19937 random(3);
    const auto sampled = [&](Rank ranks, double share_in_calls, double that_of_rank_1) {
        Profiles profiles;
        for (Rank rank = 0; rank < ranks; ++rank) {
            const auto in_call = std::binomial_distribution<std::uint32_t>(
                41, rank == 1 ? that_of_rank_1 : share_in_calls)(random);
            profiles.ranks.push_back({.rank = rank, .samples = 41, .samples_in_call = in_call});
        }
        return find_stragglers(profiles).to_string();
    };
    int false_alarms = 0;
    int found = 0;
    for (int round = 0; round < 200; ++round) {
        const Rank ranks = round % 2 == 0 ? 4 : 256;
        const double share = 0.1 + 0.004 * round;
        false_alarms += sampled(ranks, share, share).empty() ? 0 : 1;
        found += sampled(ranks, 0.55, 0.02) == "1" ? 1 : 0;
    }
    EXPECT_LE(false_alarms, 1);
    EXPECT_GE(found, 190);
}

}  // namespace
}  // namespace debugger_stop
