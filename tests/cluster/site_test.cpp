// What sites do to their clusters, and how they set them up. tests/sandbox/apply-setting has the settings.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

using Upheavals = Cluster;
using Neighbours = Cluster;
using Cgroups = Cluster;
using Sites = Cluster;
using FewPorts = Cluster;
using StepManager = Cluster;

std::string job_of(const StoppedStep& step) { return step.id.substr(0, step.id.find('.')); }

TEST_F(Upheavals, SuspendingKeepsRanksStoppedAndResumingContinuesThem) {
    StoppedStep step("-N2 -n4 ticker");
    output_of("scontrol suspend " + job_of(step), "root");
    EXPECT_THAT(run("sdebug ranks " + step.id).err, HasSubstr("suspended"));
    EXPECT_FALSE(eventually([&] { return !step.srun.so_far().out.empty(); }, 3s));
    output_of("scontrol resume " + job_of(step), "root");
    EXPECT_TRUE(
        eventually([&] { return output_of("grep -c running " + step.table_file + " || true") == "4"; }));
    output_of("touch finish");
    EXPECT_EQ(count_of(step.srun.finish().out, "finished"), 4);
}

TEST_F(Upheavals, RestartingSlurmdKeepsRanksStoppedAndWithinReach) {
    StoppedStep step("-N2 -n4 hello");
    on_node("n2", "restart-slurmd n2");
    EXPECT_EQ(step.stopped_ranks(), "0-3");
    EXPECT_EQ(jq(output_of("sdebug ranks -f json"), "[.ranks[].state] | unique"), R"(["stopped"])");
    output_of("sdebug continue");
    const Outcome outcome = step.srun.finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(count_of(outcome.out, "hello from"), 4);
}

TEST_F(Upheavals, ANodeThatDiesDuringTheLaunchLeavesNoRankStopped) {
    const auto ranks_in = [](const char* states) {
        return count_of(run(fmt::format("pgrep -x ticker --runstates {}", states)).out, "\n");
    };
    for (const auto& [option, message, survivors] :
         {std::tuple("--debugger-stop", "ending step", 0U),
          std::tuple("--debugger-crash", "runs on without reports", 1U)}) {
        // n2 accepts the launch, but cannot call srun back.
        on_node("n2",
                "nft 'add table inet site; add chain inet site out { type filter hook output priority 0; };"
                "add rule inet site out tcp flags == syn tcp dport != 6817 drop'");
        Command srun = start(fmt::format("srun -w n1,n2 {} ticker", option));
        ASSERT_TRUE(eventually([&] { return ranks_in("T") == 1; }));
        output_of("start-node 2", "root");

        EXPECT_THAT(srun.await_err("n2 went down during the launch"), HasSubstr(message));
        EXPECT_TRUE(eventually(
            [&, expected = survivors] { return ranks_in("T") == 0 && ranks_in("R,S") == expected; }));
        srun.signal(SIGKILL);  // It would wait for n2.
        output_of("scancel --me");
        ASSERT_TRUE(empties());
    }
}

TEST_F(Upheavals, ARequeuedJobStopsAgain) {
    const std::string job = output_of(
        "sbatch --parsable -N2 --requeue --open-mode=append -o requeued --wrap 'srun --debugger-stop hello'");
    const auto says = [](const char* text, std::size_t times) {
        return eventually([&] { return count_of(run("cat requeued").out, text) == times; });
    };
    ASSERT_TRUE(says("continue:", 1));
    output_of("scontrol requeue " + job);
    // Slurm would wait two minutes.
    EXPECT_TRUE(eventually([&] { return output_of("squeue -h -o %T") == "PENDING"; }));
    output_of(fmt::format("scontrol update JobId={} StartTime=now+2", job), "root");
    ASSERT_TRUE(says("continue:", 2));
    const std::size_t earlier = count_of(output_of("cat requeued"), "hello from");
    output_of("sdebug continue " + job);
    EXPECT_TRUE(says("hello from", earlier + 2));
}

TEST_F(Upheavals, AHelperOfAnotherReleaseIsNamedAndCostsOnlyWhatItMust) {
    cover("n2", helper_program, programs + "helper-of-another-release");
    const std::string complaint = "n2 has another release of debugger-stop";
    const Outcome stopping = run("srun -N2 --debugger-stop hello");
    EXPECT_NE(stopping.status, 0);
    EXPECT_THAT(stopping.err, HasSubstr(complaint));
    const Outcome reporting = run("srun -N2 --debugger-crash hello");
    EXPECT_EQ(reporting.status, 0) << reporting;
    EXPECT_EQ(count_of(reporting.out, "hello from"), 2);
    EXPECT_THAT(reporting.err, HasSubstr(complaint));
}

TEST_F(Neighbours, OtherPluginsAndAPrivateTmpStayInForce) {
    StoppedStep step(
        R"(sh -c 'cp /opt/sandbox/programs/ticker /tmp/private; echo $neighbour1 $neighbour2; exec /tmp/private')");
    output_of("sdebug continue");
    EXPECT_THAT(step.srun.await_out("ticking"), HasSubstr("was here was here"));
    EXPECT_EQ(on_node("n1", "ls /tmp/private 2>/dev/null || true"), "");
    EXPECT_THAT(output_of("sdebug stacks"), HasSubstr("main (ticker.c"));
    EXPECT_THAT(output_of("sdebug gdb -- -batch -ex backtrace"), HasSubstr("ticker.c"));
}

TEST_F(Cgroups, TheMemoryLimitBindsTheRanksAndLeavesThemAllOfIt) {
    const auto fill = [](int megabytes) {
        return fmt::format("--mem=64M dd if=/dev/zero of=/dev/null count=1 bs={}M", megabytes);
    };
    StoppedStep within("--debugger-crash " + fill(56));
    EXPECT_THAT(on_node("n1", fmt::format("cat /proc/{}/cgroup", within.table[0].pid)),
                HasSubstr("/user/task_"));
    EXPECT_THAT(output_of("sdebug stacks"), HasSubstr("rank 0"));
    EXPECT_EQ(within.continue_to_end().status, 0);
    EXPECT_THAT(run("srun --debugger-crash " + fill(100)).err,
                AllOf(HasSubstr("Out Of Memory"), HasSubstr("failed: SIGKILL from the OOM killer"),
                      ContainsRegex("had peaked at [0-9]+ MiB; the limit on its node is 64 MiB")));
}

TEST_F(Cgroups, ACancelledStepIsNoFailureButOneKilledRankIs) {
    Command cancelled = start_ticking("srun -N2 --debugger-crash ticker", 2);
    output_of("scancel $(squeue --me --steps --noheader --format %i)");
    EXPECT_THAT(cancelled.finish().err, Not(HasSubstr(" failed: ")));

    Command killed = start_ticking("srun -w n1,n2 --debugger-crash --kill-on-bad-exit ticker", 2);
    on_node("n2", "pkill -KILL -x ticker");
    EXPECT_THAT(killed.finish().err, HasSubstr("on n2 failed: SIGKILL (Killed)"));
}

TEST_F(Sites, AnotherClustersJobIsNeverTakenForALocalOne) {
    const Command srun = start_ticking("srun ticker", 1);
    for (const char* command : {"sdebug ranks -M other", "SLURM_CLUSTERS=other sdebug ranks",
                                "SLURM_CLUSTERS=all sdebug ranks", "SLURM_CLUSTER_NAME=other sdebug ranks"}) {
        const Outcome outcome = run(command);
        EXPECT_EQ(outcome.status, 2) << command;
        EXPECT_THAT(outcome.err, HasSubstr("reaches only this host's cluster, sandbox"));
    }
    EXPECT_THAT(output_of("SLURM_CLUSTERS=other sdebug ranks -M sandbox"), HasSubstr("ticker"));
}

TEST_F(Sites, TheSideStepStaysOutOfPyxisContainers) {
    const Command srun = start_ticking("srun ticker", 1);
    Command stacks = start("PYXIS_CONTAINER_IMAGE=ubuntu MARK=1 sdebug stacks --samples 600");
    std::string environment;
    ASSERT_TRUE(eventually([&] {
        return !(environment = on_node("n1", "cat /proc/$(pgrep -x sdebug-agent)/environ | tr '\\0' ' '"))
                    .empty();
    }));
    EXPECT_THAT(environment, AllOf(HasSubstr("MARK=1"), Not(HasSubstr("PYXIS"))));
}

TEST_F(Sites, WaitingAsksTheControllerLessAndLessOften) {
    const auto calls = [] {
        return std::stoi(output_of(
            "sdiag | sed -n 's/.*REQUEST_JOB_USER_INFO.*count:\\([0-9]*\\).*/\\1/p' | grep . || echo 0",
            "root"));
    };
    const int before = calls();
    run("timeout 20 sdebug ranks --wait");
    EXPECT_THAT(calls() - before, AllOf(::testing::Ge(1), ::testing::Le(11)));
}

TEST_F(Sites, ASlurmdThatMayNotTraceIsNamedAsThat) {
    afterwards("n2", "restart-slurmd n2");
    on_node("n2", "setpriv --bounding-set -sys_ptrace restart-slurmd n2");
    const Outcome srun = run("srun -N2 --debugger-stop hello");
    EXPECT_NE(srun.status, 0);
    EXPECT_THAT(srun.err, HasSubstr("on n2 slurmd lacks CAP_SYS_PTRACE"));
    EXPECT_THAT(run("sdebug doctor --nodes n2").out,
                ContainsRegex("fault +helper +n2 +slurmd lacks CAP_SYS_PTRACE"));
}

TEST_F(FewPorts, ASideStepNeedsNoReservedPort) {
    const Command srun = start_ticking("srun -N2 --resv-ports=4 --mpi=pmix ticker", 2);
    EXPECT_EQ(jq(output_of("sdebug ranks -f json"), "[.ranks[].node]"), R"(["n1","n2"])");
}

TEST_F(FewPorts, TheExternStepIsNamedButNeverChosen) {
    const Command srun = start_ticking("srun -N2 ticker", 2);
    const std::string job = output_of("squeue --noheader --format %i");
    EXPECT_EQ(jq(output_of("sdebug ranks -f json " + job), ".step"), job + ".0");
    EXPECT_EQ(jq(output_of("sdebug ranks -f json " + job + ".extern"), "[.step, .ranks[].state]"),
              fmt::format(R"(["{}.extern","exited","exited"])", job));
}

TEST_F(StepManager, ASilentBatchHostIsNotAJobWithoutSteps) {
    if (run("grep enable_stepmgr /etc/slurm/slurm.conf").status != 0)
        GTEST_SKIP() << "it takes Slurm 24.05; ./dev slurm runs it";
    Command salloc = start("salloc -N2 sh -c 'sleep 4; sdebug ranks 2>&1; srun ticker'");
    EXPECT_THAT(salloc.await_out("ticking"), HasSubstr("has no running step"));
    afterwards("n1", "restart-slurmd n1");
    on_node("n1", "pkill -KILL -x slurmd");
    EXPECT_TRUE(
        eventually([] { return count_of(run("sdebug ranks").err, "n1 keeps the steps of job") == 1; }));
}

}  // namespace
}  // namespace debugger_stop::testing
