#include "tests/cluster/halo.hpp"

namespace debugger_stop::testing {
namespace {

using Deadlocks = Cluster;
using FalseAlarms = Cluster;
using PairDeadlocks = Cluster;

/// "deadlock [[0,1]] 0:Recv:1 1:Recv:0"
const std::string summary =
    R"jq([.verdict, (.cycles | tojson)] + [.waits[] | "\(.rank):\(.call[4:]):\(.on)"] | join(" "))jq";

void expect_verdicts(const std::vector<std::pair<std::string, std::string>>& cases) {
    for (const std::string& mpi : open_mpis()) {
        for (const auto& [trouble, expected] : cases)
            EXPECT_EQ(Halo(mpi, trouble).settled("deadlock", summary, expected), expected)
                << mpi << " " << trouble;
    }
}

TEST_F(PairDeadlocks, AreFoundAmongSendsReceivesAndProbes) {
    expect_verdicts({
        {"ring", "deadlock [[0,1,2,3]] 0:Send:1 1:Send:2 2:Send:3 3:Send:0"},
        {"tags", "deadlock [[0,1]] 0:Recv:1 1:Ssend:0"},
        {"crossed", "deadlock [[0,1]] 0:Recv:1 1:Ssend:0"},
        {"waitall", "deadlock [[0,1]] 0:Waitall:1-2 1:Recv:0"},
        {"bystander", "deadlock [[0,1]] 0:Recv:1 1:Wait:0"},
        {"wildcard", "deadlock [[0,1]] 0:Recv:1-3 1:Recv:0 2:Recv:0 3:Recv:0"},
        {"probe", "deadlock [[0,1],[2,3]] 0:Mprobe:1 1:Probe:0 2:Mprobe:3 3:Probe:2"},
        {"funneled", "deadlock [[0,1],[2,3]] 0:Recv:1 1:Recv:0 2:Recv:3 3:Recv:2"},
        {"gone", "deadlock [] 0:Recv:1"},
    });
}

TEST_F(Deadlocks, AreFoundInCollectivesAndInPartsOfAJob) {
    expect_verdicts({
        {"split", "deadlock [[0,2]] 0:Recv:2 1:Barrier:3 2:Recv:0"},
        {"skip", "deadlock [[0,2]] 0:Allreduce:2 1:Allreduce:2 2:Barrier:0 3:Allreduce:2"},
        {"unfinished", "deadlock [[0,2]] 0:Wait:2 1:Wait:2 2:Recv:0 3:Wait:2"},
    });
}

TEST_F(Deadlocks, AreFoundWhereARankHasGoneOnToFinalize) {
    const std::string expected = "deadlock [[0,2]] 0:Barrier:2 1:Barrier:2 2:Finalize:0-1,3 3:Barrier:2";
    EXPECT_EQ(Halo("--export=ALL,POLL=1 " + debians_open_mpi, "early").settled("deadlock", summary, expected),
              expected);
}

TEST_F(Deadlocks, AreToldInWordsAndDrawn) {
    const Halo job("--export=ALL,POLL=1 " + debians_open_mpi, "pair");
    ASSERT_EQ(job.settled("deadlock", ".cycles", "[[0,1],[2,3]]"), "[[0,1],[2,3]]");
    const Outcome told = job.sdebug("deadlock");
    EXPECT_EQ(told.status, 0);
    const std::string line = output_of("grep -n 'MPI_Recv(&number' " + programs + "halo.c | cut -d: -f1");
    EXPECT_THAT(told.out,
                AllOf(HasSubstr("rank 0 waits in MPI_Recv (halo.c:" + line + ") for rank 1, tag 7\n"),
                      HasSubstr("cycle: 2 -> 3 -> 2\n")));
    EXPECT_THAT(output_of("sdebug deadlock -f dot | dot -Tplain | grep '^edge \"rank 1\" \"rank 0\"'"),
                ContainsRegex("tag 7.* red"));
    EXPECT_EQ(jq(job.sdebug("deadlock -f json --ranks 0-2").out, "[.cycles, .waits[2].verdict]"),
              R"([[[0,1]],"unknown"])");
}

TEST_F(Deadlocks, AreAddedToAHangReport) {
    output_of("touch finish");  // Ranks 2 and 3 would else move after the report, and so earn another.
    Halo job("--debugger-hang=1s " + debians_open_mpi, "tags");
    EXPECT_THAT(job.srun.await_err("cycle: 0 -> 1 -> 0"),
                AllOf(HasSubstr("has moved for 1 s"), HasSubstr("is deadlocked by ranks 0-1"),
                      ContainsRegex("rank 1 waits in MPI_Ssend .* tag 8")));
    EXPECT_FALSE(eventually([&] { return count_of(job.srun.so_far().err, "has moved") > 1; }, 3s));
}

TEST_F(FalseAlarms, AreNotRaisedWhileAnybodyCanStillAct) {
    expect_verdicts({
        {"slow", "none [] 0:Barrier:2 1:Barrier:2 3:Barrier:2"},
        {"hope", "none [] 0:Recv:1-3 1:Recv:0 2:Recv:0"},
        {"waitany", "none [] 0:Waitany:1-2 1:Recv:0"},
        {"transfer", "none [] 1:Recv:0"},
        {"threaded", "unknown [] 0:Recv:1 1:Recv:0 2:Recv:3 3:Recv:2"},
    });
}

TEST_F(FalseAlarms, AreNotRaisedForRanksThatWorkOnACollectiveInsideMpi) {
    const std::string in_a_ring =
        "--export=ALL,OMPI_MCA_coll_tuned_use_dynamic_rules=1,OMPI_MCA_coll_tuned_allreduce_algorithm=4 ";
    for (const auto& [trouble, doubt] :
         {std::pair("relay", "a non-blocking collective"), {"reducing", "at work inside"}}) {
        Halo job(in_a_ring + debians_open_mpi, trouble);
        const std::string program =
            fmt::format(R"([.verdict, any(.doubts[]; .reason | contains("{}"))])", doubt);
        EXPECT_EQ(job.settled("deadlock", program, R"(["unknown",true])"), R"(["unknown",true])");
        output_of("touch finish");
        EXPECT_EQ(job.srun.finish().status, 0);
        output_of("rm finish");
    }
}

TEST_F(FalseAlarms, AreNotRaisedForABusyJobThatLooksTheSameEachTime) {
    for (const std::string& mpi : open_mpis()) {
        const Halo job(mpi, "busy");
        for (int look = 0; look < 3; ++look)
            EXPECT_NE(jq(job.sdebug("deadlock -f json").out, ".verdict"), "deadlock");
        EXPECT_EQ(job.settled("deadlock", ".verdict", "none"), "none");
    }
    EXPECT_NE(jq(Halo("--mpi=pmi2 halo-mpich", "busy").sdebug("deadlock -f json").out, ".verdict"),
              "deadlock");
}

TEST_F(FalseAlarms, AreNotRaisedForAStoppedRankAndTheJobThenFinishes) {
    Halo job(debians_open_mpi, "stopped");
    const std::string finished = " 2:Finalize:0-1 3:Finalize:0-1";
    ASSERT_EQ(job.settled("deadlock", summary, "none [] 0:Recv:1" + finished), "none [] 0:Recv:1" + finished);
    output_of("sdebug stop --ranks 0; touch finish");
    const std::string expected = "unknown [] 0:Recv:1 1:Recv:0" + finished;
    EXPECT_EQ(job.settled("deadlock", summary, expected), expected);
    EXPECT_THAT(job.sdebug("deadlock").out, HasSubstr("unsure of rank 0: it is stopped"));
    output_of("sdebug continue");
    EXPECT_EQ(job.srun.finish().status, 0);
}

TEST_F(FalseAlarms, WithoutQueuesTheStacksAreReportedAndTheVerdictIsUnknown) {
    const Halo job("--mpi=pmi2 halo-mpich", "pair");
    const std::string expected = "unknown [] 0:Recv: 1:Recv: 2:Recv: 3:Recv:";
    EXPECT_EQ(job.settled("deadlock", summary, expected), expected);
    EXPECT_THAT(job.sdebug("deadlock").out,
                AllOf(HasSubstr("ranks 0-3 wait in MPI_Recv (halo.c:"), HasSubstr("has no queue library")));
}

}  // namespace
}  // namespace debugger_stop::testing
