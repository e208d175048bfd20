// Each feature once, for the sites, kernels and processors on which the other suites would take too long.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

using Tour = Cluster;

TEST_F(Tour, RanksStopAtExecAndAnyDebuggerOfTheirOwnersMayAttach) {
    StoppedStep step("-N2 -n4 hello");
    EXPECT_EQ(step.stopped_ranks(), "0-3");
    EXPECT_THAT(output_of(fmt::format("gdb -batch -p {} -ex 'print *MPIR_proctable@4'", step.srun.pid())),
                HasSubstr(fmt::format("hello\", pid = {}}}", step.table[3].pid)));
    EXPECT_THAT(
        on_node("n1", fmt::format("as-user user1 gdb -batch -p {} -ex backtrace 2>&1", step.table[0].pid)),
        HasSubstr("#0 "));
    output_of("sdebug continue");
    EXPECT_EQ(count_of(step.srun.finish().out, "hello from"), 4);
}

TEST_F(Tour, AProgramBehindAWrapperStopsAtAFunctionAndShowsItselfToEveryTool) {
    StoppedStep step("-N2 --debugger-program=ticker --debugger-stop-at=tick sh -c 'ticker; true'");
    EXPECT_EQ(step.stopped_ranks(), "0-1");
    EXPECT_THAT(output_of("sdebug stacks -f folded"),
                ContainsRegex("main \\(ticker.c:[0-9]+\\);tick \\(ticker.c:[0-9]+\\) 2"));
    EXPECT_THAT(output_of("sdebug gdb -r 1 -- -batch -ex 'break tick if count == 2' -ex continue"),
                HasSubstr("tick (count=2)"));
    output_of("touch finish");
    EXPECT_EQ(count_of(step.srun.finish().out, "finished"), 2);
}

TEST_F(Tour, ScancelContinuesAProgramBehindAWrapper) {
    output_of("touch finish");
    StoppedStep step("-N2 --debugger-program=ticker sh -c 'ticker; true'");
    EXPECT_EQ(count_of(step.continue_to_end().out, "finished"), 2);
}

TEST_F(Tour, AProgramBehindAWrapperIsContinuedWhenItsHelperDies) {
    output_of("touch finish");
    StoppedStep step("-N2 --debugger-program=ticker sh -c 'ticker; true'");
    on_node("n2", "pkill -KILL -f ^debugger-stop-helper");
    EXPECT_EQ(count_of(step.srun.finish().out, "finished"), 2);
}

TEST_F(Tour, ACrashIsKeptAtItsFaultForGdb) {
    Command srun = start("srun -N2 --mpi=pmix --kill-on-bad-exit --debugger-crash=stop doomed segv 1");
    EXPECT_THAT(
        srun.await_err("kept alive", 2 * patience),
        AllOf(ContainsRegex("rank 1 .* SIGSEGV .* at address 0x10"), HasSubstr("answer=42) (doomed.cpp")));
    EXPECT_THAT(output_of("sdebug gdb -- -batch -ex 'print answer'"), HasSubstr("= 42"));
    output_of("sdebug continue");
    EXPECT_THAT(srun.finish().err, HasSubstr("Segmentation fault"));
}

TEST_F(Tour, AHangIsReportedWithItsDeadlock) {
    {  // Under emulation, compiling Open MPI's types takes longer than a hang report allows.
        const Command first = start_until("srun -N2 --mpi=pmix sdebug run halo tags", "ready", 2);
        const Outcome warm_up =
            start("sdebug queues --ranks 0 --timeout 200 && scancel --me").finish(4 * patience);
        ASSERT_EQ(warm_up.status, 0) << warm_up.out << warm_up.err;
    }
    Command srun = start("srun -N2 --mpi=pmix --debugger-hang=3s halo tags");
    srun.await_out("ready", 2 * patience);
    EXPECT_THAT(srun.await_err("cycle: 0 -> 1 -> 0", 2 * patience),
                HasSubstr("rank 0 waits in MPI_Recv (halo.c"));
}

}  // namespace
}  // namespace debugger_stop::testing
