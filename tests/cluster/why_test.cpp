// What sdebug why says beyond MPI's own waits, without the recorder, and in a hang report.

#include "tests/cluster/mpis.hpp"

namespace debugger_stop::testing {
namespace {

using Blockers = Cluster;
using Unrecorded = Cluster;
using Progress = Cluster;

TEST_F(Blockers, AreNamedWithWhatTheyWaitFor) {
    for (const auto& [name, words] : std::vector<std::pair<std::string, std::string>>{
             {"socket", R"(waits in read\(a socket to 127.0.0.1:4242\), in read_socket )"},
             {"child", R"(waits for its child \d+ \(sleep\), in misbehave )"},
             {"mutex", R"(waits for a mutex that thread \d+ \(holder\) holds, in misbehave )"},
             {"heartbeat", R"(waits in open\("restart.fifo"\), in misbehave )"},
             {"spin", "spins without changing anything, in (is|misbehave) "}}) {
        const std::string place = name == "spin" ? "" : place_of("stall.c", "//.* " + name);
        const MpiJob job(open_mpi_ob1, "--debugger-mpi", "stall " + name);
        EXPECT_WHY(job, "^blocked 2\n.* blocked by rank 2 on n3\n  rank 2 " + words + place +
                            ".*\n  ranks 0-1,3 wait for it in MPI_Allreduce");
    }
}

TEST_F(Blockers, AreNamedInAJobWithoutMpi) {
    const Command srun = start_until("srun -N2 sleeper heartbeat", "ready", 2);
    EXPECT_THAT(
        output_of("sdebug why"),
        ContainsRegex(
            "blocked by ranks 0-1 .*\n  ranks 0-1 wait in read\\(a pipe, descriptor [0-9]+\\), in main"));
}

TEST_F(Blockers, MayBeStoppedOrCrashed) {
    {
        const MpiJob job(open_mpi_ob1, "--debugger-mpi", "stall balanced");
        EXPECT_EQ(job.sdebug("stop", "--ranks 1").status, 0);
        EXPECT_WHY(job, "^stopped 1\n.*\n  rank 1 is stopped");
    }
    Command srun = start("srun -N2 --mpi=pmix --debugger-crash=stop doomed segv 1");
    srun.await_err("kept alive");
    EXPECT_THAT(
        output_of("sdebug why"),
        ContainsRegex("has crashed in rank 1 on n2\n  rank 1 has crashed of SIGSEGV.* in .*write_through"));
    output_of("scancel --me --signal=KILL");
}

TEST_F(Blockers, ThatGdbHoldsShowTheirTrueFrames) {
    const StoppedStep step("-N4 -n8 --debugger-stop-at=tick ticker");
    output_of(
        "sdebug gdb --ranks 0-7 -- -batch -ex 'break tick' -ex continue -ex continue -ex continue -ex "
        "continue "
        "-ex 'shell sdebug stacks -f json >stacks.json; sdebug why >why.txt'");
    EXPECT_EQ(jq(output_of("cat stacks.json"), R"([.tree[].function] | unique)"), R"(["idle","main"])")
        << output_of("cat stacks.json");
    EXPECT_THAT(output_of("cat why.txt"),
                AllOf(HasSubstr("is stopped in ranks 0-7"), HasSubstr("under a debugger, in tick")));
}

TEST_F(Unrecorded, OpenMpisQueuesStillProveADeadlockOrABlock) {
    EXPECT_WHY(MpiJob(open_mpi_ob1, "", "halo tags"), "^deadlock 0-1\n(.|\n)*has sent it tag 8");
    EXPECT_WHY(MpiJob(open_mpi_ob1, "", "halo skip"), "^deadlock 2\n");
    EXPECT_WHY(MpiJob(open_mpi_ob1, "", "stall fifo"), "^blocked 2\nstep [.0-9]+ is blocked by");
}

TEST_F(Unrecorded, MpichGetsTheLikelyRanksAndTheAdvice) {
    EXPECT_WHY(MpiJob(mpich_4, "", "stall-mpich fifo"), "^blocked 2\nstep [.0-9]+ is likely blocked by");
    EXPECT_WHY(MpiJob(mpich_4, "", "stall-mpich healthy"), "^progressing \n");
    const MpiJob job(mpich_4, "", "stall-mpich mismatch");
    EXPECT_WHY(job, "^unknown 2\n.*the likely cause is rank 2 on n3\n  rank 2 waits in MPI_Bcast");
    EXPECT_THAT(job.sdebug("why").out, HasSubstr("start the job with --debugger-mpi"));
}

TEST_F(Unrecorded, RanksUnderValgrindAreUnknown) {
    const MpiJob job(open_mpi_ob1, "", "valgrind --tool=none -q halo pair");
    EXPECT_WHY(job, "^unknown \n(.|\n)*under valgrind");
    EXPECT_EQ(jq(job.sdebug("deadlock", "-f json").out, ".verdict"), "unknown");
}

/// Rank 2 sends to rank 0 once there is a file `go`, and goes on to `next_call`.
void expect_no_deadlock_on_a_delayed_link(const MpiJob& job, const std::string& next_call) {
    EXPECT_WHY(job, "^blocked 2\n");
    // What n3 sends to n1 is lost, until TCP sends it again after the rule has gone.
    on_node("n1",
            "nft 'add table ip delay; add chain ip delay in { type filter hook input priority 0; }; add "
            "rule ip delay in ip saddr 10.77.0.3 drop'");
    output_of("touch go");
    ASSERT_TRUE(eventually([&] { return count_of(job.sdebug("stacks", "--ranks 2").out, next_call) > 0; }));
    EXPECT_THAT(jq(job.sdebug("why", "-f json").out, ".verdict"), Not("deadlock"));
    EXPECT_THAT(jq(job.sdebug("deadlock", "-f json").out, ".verdict"), Not("deadlock"));
    on_node("n1", "nft flush ruleset");
    output_of("touch finish");
    EXPECT_TRUE(job.ends());
    output_of("rm go");
}

TEST_F(Unrecorded, AMessageOnADelayedLinkIsNoDeadlock) {
    afterwards("n1", "nft flush ruleset");
    for (const std::string option : {"", "--debugger-mpi"})
        expect_no_deadlock_on_a_delayed_link(MpiJob(open_mpi_ob1, option, "stall late"), "MPI_Barrier");

    // The recorder's counts go with the communicator.
    write_file("last.py", R"(import os, time
from mpi4py import MPI
own = MPI.COMM_WORLD.Dup()
print('ready', flush=True)
while own.rank == 2 and not os.path.exists('go'): time.sleep(0.02)
if own.rank == 2: own.Send(b'x', 0)
if own.rank == 0: own.Recv(bytearray(1), 2)
own.Free()
)");
    expect_no_deadlock_on_a_delayed_link(MpiJob(open_mpi_ob1, "--debugger-mpi", "/usr/bin/python3 last.py"),
                                         "MPI_Finalize");
}

TEST_F(Progress, HealthyLoopsAreNotCalledHung) {
    std::vector<Command> sruns;
    for (const std::string job :
         {"-N4 --mpi=pmix stall healthy", "-N2 --mpi=pmi2 stall-mpich healthy", "sleeper register",
          "sleeper global", "sleeper heap", "sleeper worker", "sleeper reader"})
        sruns.push_back(start_until("srun --debugger-hang=1s " + job, "ready", 1));
    std::string reports;
    EXPECT_FALSE(eventually(
        [&] {
            for (Command& srun : sruns) reports += srun.so_far().err;
            return !reports.empty();
        },
        8s))
        << reports;
    output_of("squeue --me --steps --noheader --format %i | xargs -r scancel --signal=KILL; true");
}

TEST_F(Progress, ABusyThreadNeitherHidesAHangNorRepeatsItsReport) {
    for (const std::string name : {"spinner", "heartbeat"}) {
        const MpiJob job(open_mpi_ob1, "--debugger-hang=1s", "stall " + name);
        EXPECT_THAT(job.await("odd out"),
                    ContainsRegex("has moved for 1 s\n(beat.*\n)*.* is blocked by rank 2 on n3\n"));
        EXPECT_FALSE(eventually([&] { return count_of(job.output(), "has moved") > 1; }, 4s));
    }
}

TEST_F(Progress, AStragglerShowsInTheSamplesAndABalancedJobHasNone) {
    {
        const MpiJob job(open_mpi_ob1, "", "stall slow");
        EXPECT_WHY(job, "^straggler 2\n");
        EXPECT_THAT(job.sdebug("stacks", "--samples 30").out,
                    ContainsRegex("rank 2: [0-9]+% in forces .*; ranks 0-1,3: [0-9]+% waiting in "
                                  "MPI_Allreduce.*\nThe others wait for rank 2 on n3"));
    }
    const MpiJob job(open_mpi_ob1, "", "stall balanced");
    EXPECT_WHY(job, "^progressing \n");
    EXPECT_EQ(jq(job.sdebug("stacks", "--samples 10 -f json").out, ".stragglers"), "");
}

TEST_F(Progress, IdleThreadsOfLibrariesAreFoldedAndOthersShowTheirNames) {
    const MpiJob job(open_mpi_ob1, "", "stall mutex");
    EXPECT_WHY(job, "holder");
    EXPECT_THAT(job.sdebug("stacks").out,
                AllOf(HasSubstr("rank 2 on n3, thread holder\n"), Not(HasSubstr("epoll")),
                      ContainsRegex("not shown: [48] idle threads \\(PMIx")));
    EXPECT_THAT(job.sdebug("stacks", "--threads all").out, HasSubstr("epoll"));
    EXPECT_THAT(job.sdebug("stacks", "--threads main").out, Not(HasSubstr("hold_mutex")));
    EXPECT_THAT(job.sdebug("stacks", "--threads main -f json").out,
                AllOf(HasSubstr("epoll"), HasSubstr(R"("threads":["holder"])")));
    EXPECT_THAT(job.sdebug("stacks", "-f html").out,
                AllOf(Not(HasSubstr("epoll")), HasSubstr(" idle threads")));
}

}  // namespace
}  // namespace debugger_stop::testing
