// --debugger-stop-at and --debugger-program stop ranks where the bug is.

#include "tests/cluster/cluster.hpp"
#include "tests/cluster/gdb.hpp"

namespace debugger_stop::testing {
namespace {

class Watching : public Cluster {
protected:
    /// Every rank is in a plain stop, gdb finds the last one in `frame`, and then the program runs to a good
    /// end, which a breakpoint that was left in would prevent.
    static void expect_stop(const std::string& arguments, const std::string& frame,
                            const std::string& last_words) {
        StoppedStep step("-N4 " + arguments);
        EXPECT_EQ(step.stopped_ranks(), "0-3") << step.banner;
        EXPECT_TRUE(step.table.at(3).is_stopped());
        EXPECT_THAT(
            on_node("n4", fmt::format("as-user user1 gdb -batch -p {} -ex 'thread apply all bt 1' 2>&1",
                                      step.table[3].pid)),
            ContainsRegex("#0 +(0x[0-9a-f]+ in )?" + frame));
        output_of("sdebug continue");
        const Outcome outcome = step.srun.finish();
        EXPECT_EQ(outcome.status, 0) << outcome;
        EXPECT_THAT(outcome.out, HasSubstr(last_words));
    }

    void TearDown() override {
        run("rm -f go");
        Cluster::TearDown();
    }

    const std::string library = programs + "libcallback.so";
};

TEST_F(Watching, StopsAtMainAndAtMpiInit) {
    expect_stop("--debugger-stop-at=main hello-static", "main \\(", "hello");
    expect_stop("--debugger-stop-at=MPI_Init --mpi=pmix ring", "P?MPI_Init", "sum 10");
    expect_stop("--debugger-stop-at=MPI_Init --mpi=pmi2 ring-mpich", "P?MPI_Init", "sum 10");
}

TEST_F(Watching, TakesCppAndFortranNamesAsTheirAuthorsWriteThem) {
    expect_stop("--debugger-stop-at=solver::step --mpi=pmix solver", "solver::step", "result 401");
    expect_stop("--debugger-stop-at='Grid::reduce()' --mpi=pmix solver", "solver::Grid<double>::reduce",
                "result 401");
    expect_stop("--debugger-stop-at=Diffuse plates", "plates::diffuse", "ready");
    expect_stop("--debugger-stop-at=WARM_UP plates", "warm_up", "ready");
}

TEST_F(Watching, FindsAFunctionInALibraryThatIsOpenedClosedAndOpenedAgain) {
    output_of("touch go");
    expect_stop("--debugger-stop-at=call_back family " + library, "call_back", "finished");
}

TEST_F(Watching, ManyThreadsMayArriveAtOnceAndEarlierChildrenAreUnharmed) {
    output_of("touch go");
    expect_stop("--debugger-stop-at=meet family", "meet", "finished");
    const Outcome outcome = run("srun -N4 -n128 --debugger-stop-at=meet --debugger-timeout=0.1s family");
    EXPECT_EQ(count_of(outcome.out, "child: status 0"), 4 * 128);
    EXPECT_EQ(count_of(outcome.out, "finished"), 128);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_F(Watching, PublishesThoseThatArriveAndKeepsReporting) {
    StoppedStep step("--debugger-stop-at=meet -N4 family");
    EXPECT_THAT(step.banner,
                AllOf(ContainsRegex("2 ranks \\(0-1\\) of step .* stopped at meet on n\\[1-2\\]"),
                      HasSubstr("running:   ranks 2-3")));
    EXPECT_EQ(step.table[2].state, "running");
    output_of("touch go");
    EXPECT_THAT(step.srun.await_err("stopped at meet on n[3-4]"), HasSubstr("2 ranks (2-3)"));
    EXPECT_TRUE(eventually([&] {
        return jq(output_of("cat " + step.table_file), "[.ranks[].state] | unique") == R"(["stopped"])";
    }));
    EXPECT_EQ(count_of(step.continue_to_end().out, "finished"), 4);
}

TEST_F(Watching, SaysWhenNoRankArrivesAndWhetherTheNameExists) {
    output_of("touch go");
    for (const auto& [option, message] :
         {std::pair("stop-at=never_called",
                    "ranks 0-3 ended without reaching never_called (the function exists)"),
          {"stop-at=no_such", "ranks 0-3 ended without reaching no_such (no function of that name"},
          {"stop --debugger-program=other", "ranks 0-3 ended without reaching the exec of other\n"}}) {
        const Outcome outcome = run(fmt::format("srun -N4 --debugger-{} family {}", option, library));
        EXPECT_THAT(outcome.err, HasSubstr(message));
        EXPECT_EQ(count_of(outcome.err, "debugger-stop:"), 1);
        EXPECT_EQ(count_of(outcome.out, "finished"), 4);
    }
}

TEST_F(Watching, SdebugWorksOnWatchedRanks) {
    Command srun = start_ticking("srun -N2 --debugger-stop-at=exit ticker", 2);
    const auto states = [] { return jq(output_of("sdebug ranks -f json"), "[.ranks[].state]"); };
    EXPECT_EQ(states(), R"(["running","running"])");
    EXPECT_THAT(output_of("sdebug stacks -f folded"),
                AllOf(ContainsRegex("main[^;]*;tick"), Not(HasSubstr("unknown"))));
    output_of("sdebug stop -r 0");
    EXPECT_EQ(states(), R"(["stopped","running"])");
    output_of("sdebug continue");
    EXPECT_THAT(run("sdebug gdb -r 1 -- -batch -ex 'break tick' -ex continue").out,
                AllOf(HasSubstr("hit Breakpoint 1"), Not(HasSubstr("SIG"))));
    srun.await_err("rank 1: a debugger has taken over");

    output_of("touch finish");
    EXPECT_TRUE(eventually([&] { return states() == R"(["stopped","exited"])"; }));
    output_of("sdebug continue");
    EXPECT_EQ(srun.finish().status, 0);
}

TEST_F(Watching, AHelperThatDiesLeavesNoRankStoppedOrWithABreakpoint) {
    StoppedStep step("--debugger-stop-at=meet -N4 family");
    on_node("n3", fmt::format("kill -KILL {}", helper_on("n3").pid));
    const Outcome outcome = step.srun.finish();
    EXPECT_THAT(outcome.err, HasSubstr("the helper on n3 died while it watched ranks for meet"));
    EXPECT_NE(outcome.status, 0);
    EXPECT_TRUE(empties());
}

TEST_F(Watching, AHelperThatIsStoppedForAWhileDoesNotCostTheStep) {
    Command srun = start_ticking("srun -w n1 --debugger-stop-at=exit ticker", 1);
    const Row helper = helper_on("n1");
    on_node("n1", fmt::format("kill -STOP {}", helper.pid));
    EXPECT_TRUE(eventually([&] { return !helper.is_stopped(); }));  // Its own timer takes 8 s or more.

    output_of("touch finish");
    srun.await_err("stopped at exit");
    output_of("sdebug continue");
    EXPECT_EQ(srun.finish().status, 0);
}

using Wrappers = Watching;

TEST_F(Wrappers, AreLookedThrough) {
    write_file("forks", "#!/bin/bash\nls >/dev/null | cat\n\"$@\"\nexit $?\n");
    write_file("execs", "#!/bin/sh\nexec \"$@\"\n");
    for (const std::string wrapper :
         {"", "env A=1", "numactl --localalloc", "/usr/bin/time -o /dev/null", "./forks",
          "./execs ./forks env", "bwrap --unshare-user --unshare-pid --bind / /"}) {
        SCOPED_TRACE(wrapper);
        StoppedStep step("--debugger-program=hello -N4 " + wrapper + " hello");
        EXPECT_THAT(step.banner, HasSubstr("4 ranks of step " + step.id + " stopped at the exec of hello"));
        const Row& row = step.table.at(2);
        EXPECT_EQ(row.executable, programs + "hello");
        EXPECT_EQ(on_node("n3", "pgrep -x hello"), std::to_string(row.pid));
        EXPECT_TRUE(row.is_stopped());
        EXPECT_EQ(step.srun.so_far().out, "");
        output_of("sdebug continue");
        const Outcome outcome = step.srun.finish();
        EXPECT_EQ(count_of(outcome.out, "hello from"), 4) << outcome;
    }
}

TEST_F(Wrappers, CombineWithAFunctionChosenRanksAndMpi) {
    write_file("forks", "#!/bin/bash\n\"$@\"\nexit $?\n");
    expect_stop("--debugger-program=ring --debugger-stop-at=MPI_Comm_size --mpi=pmix ./forks ring",
                "P?MPI_Comm_size", "sum 10");
    expect_stop("--debugger-program=ring-mpich --debugger-stop-at=main --mpi=pmi2 ./forks ring-mpich", "main",
                "sum 10");

    StoppedStep step(
        "--debugger-program=ticker --debugger-stop-at=tick --debugger-ranks=1 -N2 ./forks ticker");
    EXPECT_EQ(step.stopped_ranks(), "1");
    EXPECT_EQ(step.table[0].executable, programs + "ticker");
    EXPECT_THAT(run("sdebug gdb -r 1 -- -batch -ex 'thread apply all bt'").out, ContainsRegex("#0 +tick"));
}

TEST_F(Wrappers, ToolsSeeTheProgramsPid) {
    StoppedStep step("--debugger-program=hello -N2 bash -c 'hello; true'");
    const std::string pid = std::to_string(step.table[1].pid);
    EXPECT_EQ(on_node("n2", "pgrep -x hello"), pid);
    EXPECT_THAT(Gdb(fmt::format("gdb -q -p {}", step.srun.pid())).value("MPIR_proctable[1]"),
                HasSubstr("hello\", pid = " + pid));
    EXPECT_THAT(output_of(fmt::format("mpi2dd-tool {}", step.srun.pid())),
                HasSubstr("process 1 " + pid + " 0 n2 " + programs + "hello"));
    EXPECT_EQ(count_of(step.srun.finish().out, "hello from"), 2);
}

TEST_F(Wrappers, TheBannerSuggestsTheOption) {
    EXPECT_THAT(
        StoppedStep("env hello").banner,
        HasSubstr("that is /usr/bin/env; to stop the program that it starts, add --debugger-program"));
}

TEST_F(Wrappers, ASetuidTaskStopsAtExecOnlyAndOneBeneathAWrapperIsPassedOver) {
    const Outcome direct = run("srun --debugger-stop-at=main --debugger-timeout=0.2s setuid-root");
    EXPECT_THAT(direct.err, HasSubstr("rank 0: it cannot be watched beyond exec, because it is setuid"));
    EXPECT_THAT(direct.out, HasSubstr("euid 0"));

    const Outcome wrapped = run(
        "srun --debugger-stop --debugger-program=hello --debugger-timeout=0.2s bash -c 'setuid-root; hello'");
    EXPECT_THAT(wrapped.err,
                AllOf(HasSubstr("setuid-root is not watched"), HasSubstr("stopped at the exec of hello")));
    EXPECT_EQ(wrapped.out, "hello from rank 0, euid 0\nhello from rank 0, euid 1001\n");
}

}  // namespace
}  // namespace debugger_stop::testing
