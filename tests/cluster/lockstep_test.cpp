// sdebug continue --to, next and shell, and srun's stops at a line.
#include <csignal>

#include "tests/cluster/launcher.hpp"
#include "tests/cluster/source.hpp"

namespace debugger_stop::testing {
namespace {

using ::testing::EndsWith;
using ::testing::StartsWith;

std::string in_heat(const std::string& comment) { return location_of("heat.c", comment); }
std::string in_steps(const std::string& comment) { return location_of("steps.cpp", comment); }

class Lockstep : public Cluster {
protected:
    /// A trap that was left behind would kill the rank.
    static void expect_to_finish(Command& srun, std::size_t ranks) {
        output_of("touch finish; sdebug continue");
        const Outcome outcome = srun.finish();
        EXPECT_EQ(outcome.status, 0) << outcome;
        EXPECT_EQ(count_of(outcome.out, "finished"), ranks);
        output_of("rm finish");
    }

    static void await_tracing() {
        ASSERT_TRUE(eventually([] {
            return run("on-node n2 grep -q '^TracerPid:.[1-9]' /proc/$(on-node n2 pgrep -xo ticker)/status",
                       "root")
                       .status == 0;
        }));
    }
};

TEST_F(Lockstep, ThreeCommandsFindTheBadRankOf256) {
    const Outcome outcome = start("demo").finish(180s);
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("ranks 0-255 of step"),
                                   HasSubstr("stopped in relax (" + in_heat("spoil") + ")"),
                                   HasSubstr("g->field[7], in relax (" + in_heat("add") +
                                             ")\n  ranks 0-16,18-255   0\n  rank 17             nan\n"),
                                   HasSubstr("settled\n")));
}

TEST_F(Lockstep, FortranRanksPassThroughCollectivesOnTheirWayUnderSrunAndMpirun) {
    output_of("mpif90.mpich -g -O0 " + programs + "rod.f90 -o rod");
    for (const std::string& launcher : {std::string("srun --mpi=pmi2"), mpich}) {
        const ScriptedJob job(ScriptedJob::Place::sbatch, "-N4 -n4 --debugger-stop --debugger-crash",
                              launcher + " ./rod");
        job.await("4 ranks of step");
        EXPECT_EQ(stops_of("continue --to " + location_of("rod.f90", "spoil") + " --if 'SWEEP .eq. 3'"),
                  "0-3 arrived physics::smooth " + location_of("rod.f90", "spoil"));
        EXPECT_EQ(stops_of("next"), "0-3 arrived physics::smooth " + location_of("rod.f90", "after"));
        EXPECT_EQ(values_of("'u(7)' 'U(0:2)' 'part%u(part%first + 1)' physics::sweep"),
                  "0-1,3=0.5 2=nan\n0-3={2.5, 3.5, 0.5}\n0-3=3.5\n0-3=3");
        EXPECT_EQ(values_of("-r 2 part%u"), "2=100 elements, least 0.5, greatest 3.5, first NaN at (207)");
        EXPECT_EQ(stops_of("continue --to smooth"),
                  "0-3 arrived physics::smooth " + location_of("rod.f90", "first"));
        EXPECT_EQ(values_of("'size(u)' me"), "0-3=100\n0=0 1=1 2=2 3=3");

        const Outcome late = run("sdebug continue -t 2 --to " + location_of("rod.f90", "finalize"));
        EXPECT_EQ(late.status, 3);
        EXPECT_THAT(late.out, ContainsRegex("ranks 1-3 .*: stopped in rod .*rank 0 .*: not arrived; stopped "
                                            "in MPI_Recv, called from rod \\(" +
                                            location_of("rod.f90", "receive")));
        output_of("sdebug continue -r 0");
        EXPECT_THAT(output_of("sdebug print -r 0 total"),
                    HasSubstr("total, in rod (" + location_of("rod.f90", "receive") + ")\n  rank 0   6"));
    }
}

TEST_F(Lockstep, LinesWorkInInlinedCodeTemplatesAndLibraries) {
    for (const std::string program : {"steps", "steps-optimised"}) {
        SCOPED_TRACE(program);
        StoppedStep step("-N2 " + program + " walk");
        const std::string twice = location_of("shapes.hpp", "double");
        EXPECT_EQ(stops_of("continue --to " + twice), "0-1 arrived doubled<long> " + twice);
        EXPECT_EQ(stops_of("continue --to " + location_of("shapes.cpp", "count")),
                  "0-1 arrived make_shape " + location_of("shapes.cpp", "count"));
        EXPECT_EQ(values_of("last_corners 'shape->corners'"), "0-1=3\n0-1=3");
        EXPECT_THAT(stops_of("continue --to " + in_steps("inlined")),
                    EndsWith("squared " + in_steps("inlined")));
        // The program has the library's variable, and only the library has the class.
        EXPECT_EQ(values_of("side shapes_made"), "0-1=4\n0-1=1");
        if (program == "steps") {
            EXPECT_EQ(values_of("'*shape'"), "0-1={corners = 3}");
            EXPECT_EQ(stops_of("continue --to " + twice + " --if 'number < 2'"),
                      "0-1 arrived doubled<double> " + twice);
        }
        expect_to_finish(step.srun, 2);
    }
}

TEST_F(Lockstep, NextStepsOverCallsAndRecursionAndFollowsReturnsExceptionsAndLongjmp) {
    StoppedStep step("-N2 --debugger-stop-at=" + in_steps("square") + " steps walk");
    EXPECT_THAT(stops_of("next"), EndsWith("walk " + in_steps("use")));
    output_of("sdebug continue --to " + in_steps("recurse"));
    EXPECT_THAT(stops_of("next"), EndsWith(in_steps("returned")));
    EXPECT_EQ(values_of("level below"), "0-1=3\n0-1=2");
    output_of("sdebug continue --to give_up");
    EXPECT_THAT(stops_of("next"), EndsWith("walk " + in_steps("catch")));
    output_of("sdebug continue --to give_up");
    EXPECT_THAT(stops_of("next"), EndsWith("walk " + in_steps("jumped")));
    output_of("sdebug next");
    EXPECT_THAT(stops_of("next"), HasSubstr("arrived main steps.cpp"));
    expect_to_finish(step.srun, 2);
}

TEST_F(Lockstep, NoThreadSlipsPastWhileAnotherStepsOverTheBreakpoint) {
    const std::string visit = in_steps("visit");
    StoppedStep step("-N4 --debugger-stop-at=" + visit +
                     " --debugger-stop-if='worker == $rank && turn == 40' steps share");
    EXPECT_EQ(values_of("worker turn"), "0=0 1=1 2=2 3=3\n0-3=40");
    for (const int turn : {41, 120, 299}) {
        output_of(fmt::format("sdebug continue --to {} --if 'worker == $rank && turn == {}'", visit, turn));
        EXPECT_EQ(values_of("'worker == $rank' turn"), fmt::format("0-3=true\n0-3={}", turn));
    }
    output_of("sdebug next");
    EXPECT_EQ(values_of("'worker == $rank' turn"), "0-3=true\n0-3=299");
    expect_to_finish(step.srun, 4);
}

TEST_F(Lockstep, AStopAtAFunctionIsAfterItsPrologue) {
    StoppedStep step("-N2 --debugger-stop-at=relax heat 17");
    EXPECT_THAT(output_of("sdebug gdb -r 1 --keep-stopped -- -batch -ex frame"),
                HasSubstr("rank=1, victim=17) at " + programs + in_heat("first")));
    EXPECT_EQ(values_of("-r 0 victim"), "0=17");
    EXPECT_EQ(step.continue_to_end().out, "settled\n");
}

TEST_F(Lockstep, APlaceWithNoCodeIsRefusedWithTheNearestAndNoRankMoves) {
    const Outcome refused = run("srun -N2 --debugger-stop-at=heat.c:2 heat 0 wait");
    EXPECT_THAT(
        refused.err,
        ContainsRegex("--debugger-stop-at: heat.c:2 has no code; the nearest line that has is [0-9]+"));
    EXPECT_NE(refused.status, 0);
    EXPECT_THAT(run("srun --debugger-stop-at=main --debugger-stop-if='i ==' heat").err,
                HasSubstr("--debugger-stop-if: 'i ==': a value is missing at the end"));

    StoppedStep step("-N2 heat");
    EXPECT_THAT(run("sdebug next").err, HasSubstr("continue --to main"));
    EXPECT_THAT(run("sdebug continue --to heat.c:2").err,
                HasSubstr("ranks 0-1: heat.c:2 has no code; the nearest line"));
    EXPECT_THAT(run("sdebug continue --to haet.c:20").err, HasSubstr("did you mean heat.c?"));
    EXPECT_THAT(run("sdebug continue --to relx").err, HasSubstr("did you mean relax?"));
    EXPECT_EQ(step.stopped_ranks(), "0-1");
    const Outcome undecided = run("sdebug continue --to relax --if 'iteraton == 3'");
    EXPECT_THAT(undecided.out, HasSubstr("the condition has no value: iteraton == 3: no variable is called "
                                         "iteraton; did you mean iteration?"));
    EXPECT_EQ(undecided.status, 1);
    EXPECT_EQ(values_of("iteration"), "0-1=0");
    EXPECT_THAT(run("sdebug continue --to relax --if false").out, EndsWith(": exited\n"));
    EXPECT_EQ(step.srun.finish().out, "settled\n");
}

TEST_F(Lockstep, ReachesAProgramBehindAScriptAndALibraryThatIsLoadedLater) {
    StoppedStep step("-N2 bash -c 'hostname; steps load libplugin.so; true'");
    EXPECT_THAT(stops_of("continue --to main"), StartsWith("0-1 arrived main steps.cpp"));
    const std::string line = location_of("plugin.c", "plugin");
    EXPECT_THAT(run("sdebug continue --to " + line).err, HasSubstr("add --pending"));
    EXPECT_EQ(stops_of("continue --pending --to " + line), "0-1 arrived plugin_entry " + line);
    EXPECT_EQ(values_of("number"), "0-1=41");
    expect_to_finish(step.srun, 2);
}

TEST_F(Lockstep, ARankThatFaultsOnTheWayIsStoppedThereAndIsReportedWhenItIsContinued) {
    StoppedStep step("--debugger-crash steps scatter");
    EXPECT_THAT(run("sdebug continue --to " + in_steps("end")).out,
                ContainsRegex("got SIGSEGV in .*scatter \\(" + in_steps("scatter")));
    EXPECT_EQ(values_of("i"), "0=1073741824");
    output_of("sdebug continue");
    const Outcome outcome = step.srun.finish();
    EXPECT_THAT(outcome.err,
                ContainsRegex("SIGSEGV.*main \\(argv=0x.*scatter \\(cells=0x[0-9a-f]+, i=1073741824\\) \\(" +
                              in_steps("scatter")));
    EXPECT_EQ(outcome.status, 128 + SIGSEGV);
}

TEST_F(Lockstep, NeitherAnExitedMainThreadNorAChildOfVforkHoldsTheOthersUp) {
    StoppedStep step("spawner");
    const std::string forked = location_of("spawner.c", "forked");
    EXPECT_EQ(stops_of("continue --to " + forked + " --if 'turn == 2'"), "0 arrived spawn " + forked);
    EXPECT_EQ(stops_of("next"), "0 arrived spawn " + location_of("spawner.c", "wait"));
    // If the time is up within vfork, the thread's registers cannot be read.
    ASSERT_TRUE(eventually([&] {
        EXPECT_THAT(stops_of("continue -t 0.3 --to " + forked + " --if false"),
                    StartsWith("0 not arrived spawn"));
        return run("sdebug print turn").status == 0;
    }));
    const std::string turn = values_of("turn");
    output_of("sleep 0.3");
    EXPECT_EQ(values_of("turn"), turn);
    expect_to_finish(step.srun, 1);
}

TEST_F(Lockstep, WhatAScriptHasLeftInTheBackgroundIsNotStopped) {
    write_file("script", "#!/bin/bash\n( (sleep 1; touch later) & )\nticker\ntrue\n");
    StoppedStep step("bash script");
    EXPECT_THAT(stops_of("continue -t 0.5 --to exit"), StartsWith("0 not arrived"));
    EXPECT_TRUE(eventually([] { return run("test -e later").status == 0; }));
    expect_to_finish(step.srun, 1);
}

TEST_F(Lockstep, InlinedCallsAreStoppedAtOrNamedAndNextStaysOutOfHeaders) {
    write_file("inlined.cpp", R"(#include <cmath>
#include <vector>
volatile double sink;
void shared(int turn) { sink = turn; }
static void hidden(int turn) { sink = -turn; }
[[gnu::noinline]] void add(std::vector<double>& values) {
    auto first = values.begin();
    for (double value : values) {
        sink = sink + value * values[0] + *first;
    }
}
int main(int count, char**) {
    shared(count);
    hidden(count);
    std::vector<double> values{1, 2, NAN};
    add(values);
}
)");
    output_of("g++ -g -O2 inlined.cpp -o inlined");
    StoppedStep step("./inlined");
    EXPECT_THAT(run("sdebug continue --to hidden").err,
                HasSubstr("inlined everywhere; name one of its lines, which begin at inlined.cpp:5"));
    EXPECT_EQ(stops_of("continue --to shared"), "0 arrived shared inlined.cpp:4");
    output_of("sdebug continue --to inlined.cpp:9");
    EXPECT_EQ(values_of("'isnan(values)' 'isnan(values[0:2])'"), "0=true\n0=false");
    for (int i = 0; i < 4; ++i) EXPECT_THAT(stops_of("next"), HasSubstr("add inlined.cpp:"));
    EXPECT_EQ(step.continue_to_end().status, 0);
}

TEST_F(Lockstep, AdjacentTemplatesHaveTheirArgumentsAndLinkTimeOptimisationKeepsItsLines) {
    write_file("two.cpp",
               "volatile int sink;\ntemplate <int n> void take(int a) {\n    sink = a;\n}\nint main() { "
               "take<1>(11); take<2>(22); take<3>(33); }\n");
    output_of("g++ -g two.cpp -o plain && g++ -g -O2 -flto two.cpp -o linked");
    for (const auto& [program, place] : {std::pair("./plain", "take"), {"./linked", "two.cpp:3"}}) {
        StoppedStep step(program);
        for (const std::string value : {"11", "22", "33"}) {
            output_of(fmt::format("sdebug continue --to {}", place));
            EXPECT_EQ(values_of("a"), "0=" + value) << program;
        }
        EXPECT_EQ(step.continue_to_end().status, 0);
    }
}

using LockstepEndings = Lockstep;

TEST_F(LockstepEndings, CtrlCStopsTheRanksWhereTheyAreAndLeavesNoTrap) {
    Command srun = start_ticking("srun -N2 --debugger-crash ticker", 2);
    Command sdebug = start("sdebug continue --to tick --if '$rank == 0' -t 600 -f json");
    await_tracing();
    ASSERT_TRUE(eventually([] { return output_of("sdebug ranks -r 0").contains("stopped"); }));
    sdebug.signal(SIGINT);
    const Outcome outcome = sdebug.finish();
    EXPECT_THAT(stops_in(outcome.out),
                ContainsRegex("^0 arrived tick .*\n1 not arrived (main|tick) ticker.c"));
    EXPECT_EQ(outcome.status, 3);
    EXPECT_EQ(jq(output_of("sdebug ranks -f json"), "[.ranks[].state]"), R"(["stopped","stopped"])");
    expect_to_finish(srun, 2);
}

TEST_F(LockstepEndings, WhicheverPartSurvivesTakesTheTrapsOut) {
    for (const std::string blow :
         {"on-node n2 pkill -KILL -f 'sdebug-agent protoco[l]' --oldest", "pkill -KILL -xo sdebug",
          "pkill -KILL -f 'job-name=sdebu[g]' --oldest",
          "scancel $(squeue --steps -h -o '%i %j' | awk '$2 == \"sdebug-agent\" {print $1}')"}) {
        SCOPED_TRACE(blow);
        Command srun = start_ticking("srun -w n2 ticker", 1);
        Command sdebug = start("sdebug continue --to exit -t 600");
        await_tracing();
        output_of("sdebug ranks");  // Time for the news of the trap to arrive.
        run(blow, "root");
        EXPECT_NE(sdebug.finish().status, 0);
        EXPECT_TRUE(eventually([] { return output_of("squeue --steps -h | wc -l") == "1"; }));
        EXPECT_EQ(jq(output_of("sdebug ranks -f json"), ".ranks[].state"), "running");
        output_of("touch finish");
        EXPECT_EQ(srun.finish().status, 0);
        output_of("rm finish");
        ASSERT_TRUE(empties());
    }
}

using Shell = Lockstep;

TEST_F(Shell, RunsAScriptInOneStepAndGoesOnAfterAnError) {
    StoppedStep step("-N4 -n8 heat 5 wait");
    Command shell = start("sdebug shell");
    shell.type("# Find it\r\nc --to " + in_heat("spoil") +
               " --if iteration == 3\n\nnext\nfocus 4-5\nprnt sum\nprint g->field[7] + 1, victim\nfocus "
               "all\nstacks --args\ncontinue\n");
    const Outcome outcome = shell.finish();
    EXPECT_THAT(outcome.out,
                ContainsRegex("g->field\\[7\\] \\+ 1, in relax [^\n]*\n  rank 4   1\n  rank 5   nan\nvictim, "
                              "[^\n]*\n  ranks 4-5   5\n.*rank = 0 to 7\n.*ranks 0-7 [^\n]* continued"));
    EXPECT_EQ(outcome.err, "sdebug: 'prnt' is not a command; did you mean print?\n");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(output_of("srun --overlap -N1 -n1 --jobid=" + step.id.substr(0, step.id.find('.')) +
                        " printenv SLURM_STEP_ID"),
              "2");
}

TEST_F(Shell, CompletesAtATerminalAndRemembersItsHistory) {
    const StoppedStep step("-N2 --debugger-stop-at=relax heat 1");
    const auto open = [] {
        Command terminal = start("TERM=vt100 script --quiet --return --command 'sdebug shell' /dev/null");
        terminal.await_out("(sdebug ");
        return terminal;
    };
    Command first = open();
    first.type("cont\t");
    first.await_out("inue");
    // Ctrl-C abandons what came before it, however soon, and nothing after it.
    first.type("nonsense\x03pri\tvic\t\n");
    first.await_out("victim");
    first.await_out("ranks 0-1   1");
    first.await_out("(sdebug ");
    first.type("\x04");
    EXPECT_EQ(first.finish().status, 0);

    Command second = open();
    second.type("\x10\n");
    second.await_out("ranks 0-1   1");
    EXPECT_EQ(output_of("stat -c %a .sdebug_history"), "600");
    second.await_out("(sdebug ");
    second.type("quit\n");
    EXPECT_EQ(second.finish().status, 0);
    EXPECT_EQ(step.stopped_ranks(), "0-1");
}

TEST_F(Shell, CtrlCEndsAWaitAndInVisCommandModeALine) {
    const Command srun = start_ticking("srun -w n2 ticker", 1);
    write_file("editrc", "bind -v\n");
    Command terminal =
        start("EDITRC=editrc TERM=vt100 script --quiet --return --command 'sdebug shell' /dev/null");
    terminal.await_out("(sdebug ");
    terminal.type("nonsense\x1bh");
    terminal.await_out("\b");
    terminal.type("\x03");
    terminal.await_out("(sdebug ");
    terminal.type("continue --to exit -t 600\n");
    await_tracing();
    terminal.type("\x03");
    terminal.await_out("ticker.c");
    terminal.type("quit\n");
    EXPECT_EQ(terminal.finish().status, 0);
}

TEST_F(Shell, EndsAtACtrlDThatWasTypedAhead) {
    const StoppedStep step("-N2 --debugger-stop-at=relax heat 1");
    Command terminal =
        start("TERM=vt100 script --quiet --return --command 'sleep 0.5; sdebug shell' /dev/null");
    terminal.type("\x04");
    terminal.await_out("(sdebug ");
    // `finish` would type another.
    EXPECT_TRUE(eventually([&] { return !terminal.is_running(); }));
    EXPECT_EQ(terminal.finish().status, 0);
}

}  // namespace
}  // namespace debugger_stop::testing
