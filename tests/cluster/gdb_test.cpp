// sdebug gdb and sdebug gdbserver, with real gdb on the login host and ranks on other nodes.

#include "tests/cluster/gdb.hpp"

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

class Debugging : public Cluster {
protected:
    static pid_t child_named(const Command& parent, const std::string& name) {
        return std::stoi(output_of(fmt::format("pgrep --parent {} -x {}", parent.pid(), name)));
    }

    /// A breakpoint that was left behind would kill a ticker within 20 ms, and a stop would keep it from
    /// finishing.
    static void expect_unharmed(Command& srun, std::size_t ranks) {
        EXPECT_TRUE(eventually([] { return !output_of("sdebug ranks").contains("traced"); }));
        output_of("sleep 0.2; touch finish");
        const Outcome outcome = srun.finish();
        EXPECT_EQ(outcome.status, 0) << outcome;
        EXPECT_EQ(count_of(outcome.out, "finished"), ranks);
        output_of("rm finish");
    }
};

TEST_F(Debugging, OneContinueRunsSeveralRanksThatTalkToEachOther) {
    StoppedStep step("--mpi=pmix -N3 ring");
    Gdb gdb("sdebug gdb --ranks 1,2");
    EXPECT_THAT(gdb.ask("info inferiors"), ContainsRegex("1 .*/rank-1\\).*\n +2 .*/rank-2\\)"));
    std::string seen = gdb.greeting + gdb.ask("break solve");
    seen += gdb.ask("continue");
    seen += gdb.ask("continue");  // Rank 2 gets here only with rank 1's message.
    EXPECT_THAT(seen, ContainsRegex("\"rank 1\" hit .*rank=1.*\"rank 2\" hit .*rank=2"));
    EXPECT_THAT(seen, Not(HasSubstr("SIG")));
    EXPECT_EQ(gdb.process.finish().status, 0);
    EXPECT_EQ(step.srun.finish().out, "3 ranks finished with sum 6\n");
}

TEST_F(Debugging, StartsQuietlyKeepsTheUsersSettingsAndKnowsEachRank) {
    Command srun = start_ticking("srun -N3 --ntasks-per-node=2 ticker", 6);
    Gdb gdb(
        "sdebug gdb --ranks 1,3-5 -- -iex 'set height 1000' -iex 'set remote noack-packet off' "
        "-iex 'set print thread-events off'");
    EXPECT_THAT(gdb.greeting, HasSubstr("inferiors 1-4 are ranks 1,3-5 of step"));
    EXPECT_LE(count_of(gdb.greeting, "\n"), 5) << gdb.greeting;
    EXPECT_EQ(gdb.value("$_gdb_setting(\"height\")"), "1000");
    for (const std::string setting : {"print thread-events", "non-stop", "trust-readonly-sections"})
        EXPECT_EQ(gdb.value("$_gdb_setting(\"" + setting + "\")"), "0") << setting;

    EXPECT_EQ(gdb.value("$_rank"), "1");
    EXPECT_THAT(gdb.ask("rank 4"), HasSubstr("Switching to inferior 3"));
    EXPECT_THAT(gdb.ask("rank 2"), HasSubstr("Rank 2 is not in this session"));
    gdb.ask("up");
    EXPECT_THAT(gdb.ask("rank"), HasSubstr("rank 4\n"));
    gdb.ask("break tick if $_rank == 5");
    for (int round = 0; round < 2; ++round) EXPECT_THAT(gdb.ask("continue"), HasSubstr("\"rank 5\" hit"));
    EXPECT_EQ(gdb.value("(int)getuid() + $_rank"), "1006");
    EXPECT_EQ(gdb.process.finish().status, 0);
    expect_unharmed(srun, 6);
}

TEST_F(Debugging, AnErrorInAttachingToOneRankIsShownAndTheOthersAreServed) {
    Command srun = start_ticking("srun -w n1,n2,n3 ticker", 3);
    cover("n3", "/usr/bin/gdbserver", "/usr/bin/false");
    const Outcome outcome = run("sdebug gdb --ranks all -- -batch -ex 'thread apply all backtrace'");
    EXPECT_THAT(outcome.err, HasSubstr("rank 2: gdbserver ended"));
    EXPECT_EQ(count_of(outcome.out, "in main"), 2) << outcome;
    EXPECT_EQ(count_of(outcome.out, "in idle"), 2);
    EXPECT_EQ(outcome.status, 1);
    expect_unharmed(srun, 3);
}

TEST_F(Debugging, EachRankHitsABreakpointInALibraryThatItLoadsLater) {
    // The constructor runs inside dlopen, and keeps the rank from exiting.
    write_file("late.c", R"(#include <unistd.h>
        __attribute__((constructor)) static void begin(void) { while (access("finish", F_OK)) usleep(20000); })");
    output_of("cc -g -shared -fPIC late.c -o liblate.so; touch go");
    StoppedStep step("-N2 loader libm.so.6 ./liblate.so");
    Gdb gdb("sdebug gdb --ranks 0,1");
    gdb.ask("tcatch load libm");
    gdb.ask("break begin");
    std::string seen;
    for (int stop = 0; stop < 3; ++stop) seen += gdb.ask("continue");
    EXPECT_THAT(
        seen, AllOf(ContainsRegex("Inferior loaded [^\n]*libm"), ContainsRegex("\"rank 0\" hit [^\n]*begin"),
                    ContainsRegex("\"rank 1\" hit [^\n]*begin"), Not(HasSubstr("SIG"))));
    EXPECT_THAT(gdb.ask("backtrace"), ContainsRegex("#0 +begin.*dlopen.* in main"));
    gdb.process.finish();
    output_of("touch finish");
    EXPECT_EQ(step.srun.finish().status, 0);
    output_of("rm finish go");
}

TEST_F(Debugging, AKeptCrashShowsItsOwnSignal) {
    Command srun = start_ticking("srun -N2 --debugger-crash=stop ticker", 2);
    on_node("n2", "pkill -BUS -x ticker");
    srun.await_err("kept alive");
    for (const std::string ranks : {"1", "0,1"}) {
        const Outcome gdb = run("sdebug gdb --ranks " + ranks + " -- -batch -ex 'print $_siginfo.si_signo'");
        EXPECT_THAT(gdb.out, AllOf(HasSubstr("Rank 1 received signal SIGBUS, Bus error.\n#"),
                                   HasSubstr(fmt::format("$1 = {}\n", SIGBUS))))
            << gdb;
        ASSERT_TRUE(
            eventually([] { return jq(output_of("sdebug ranks -f json"), ".ranks[1].state") == "crashed"; }));
    }
    output_of("touch finish; sdebug continue");
    EXPECT_THAT(srun.finish().err, HasSubstr("task 1: Bus error"));
    output_of("rm finish");
}

TEST_F(Debugging, CtrlCInterruptsOnlyTheRankAndKeepsTheConnection) {
    for (const std::string ranks : {"0", "1", "0,3"}) {
        Command srun = start_ticking("srun -N2 --ntasks-per-node=2 ticker", 4);
        Gdb gdb("sdebug gdb --ranks " + ranks);
        for (int round = 0; round < 2; ++round) {
            gdb.process.type("continue\n");
            gdb.process.await_out("Continuing");
            output_of("sdebug ranks");         // Time for gdb to resume it.
            kill(-gdb.process.pid(), SIGINT);  // To the whole process group, as from a terminal.
            EXPECT_THAT(gdb.process.await_out("(gdb) "), HasSubstr("received signal SIGINT"));
            EXPECT_THAT(gdb.ask("thread apply all backtrace"), HasSubstr("in main"));
        }
        EXPECT_EQ(gdb.process.finish().status, 0);
        expect_unharmed(srun, 4);
    }
}

TEST_F(Debugging, KillingGdbOrSdebugTakesTheBreakpointsOutAndLetsTheRanksRun) {
    for (const std::string ranks : {"1", "0,1"}) {
        for (const bool kill_gdb : {true, false}) {
            StoppedStep step("-N2 ticker");
            Gdb gdb("sdebug gdb --ranks " + ranks);
            gdb.ask("break tick if count < 0");
            gdb.process.type("continue\n");
            step.srun.await_out("ticking");
            step.srun.await_out("ticking");
            kill(kill_gdb ? child_named(gdb.process, "gdb") : gdb.process.pid(), SIGKILL);
            expect_unharmed(step.srun, 2);
        }
    }
    EXPECT_EQ(output_of("ls /tmp"), "");
}

TEST_F(Debugging, NoBreakpointIsLeftIfGdbDiesWhileGdbserverAsksItForASymbol) {
    Command srun = start_ticking("srun ticker", 1);
    const Outcome outcome =
        run("gdb -batch ticker -ex 'set sysroot' -ex 'target remote | sdebug gdbserver' "
            "-ex 'set breakpoint always-inserted on' -ex 'break tick' "
            "-ex 'pipe maint packet qSymbol:: | cat' -ex 'shell kill -KILL $PPID'");
    EXPECT_THAT(outcome.out, HasSubstr("received: \"qSymbol:"));
    expect_unharmed(srun, 1);
}

TEST_F(Debugging, KeepStoppedLeavesTheOthersAndNoStraySignalShowsInAThreadedRank) {
    Command srun = start_ticking("srun -N3 ticker", 3);
    output_of("sdebug stop");
    const Outcome outcome =
        run("sdebug gdb --ranks 1 --keep-stopped -- -batch -ex stepi -ex 'break tick' -ex continue -ex next "
            "-ex continue");
    EXPECT_EQ(count_of(outcome.out, "hit Breakpoint 1"), 2) << outcome;
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("SIG")));
    EXPECT_EQ(jq(output_of("sdebug ranks -f json"), "[.ranks[].state]"),
              R"(["stopped","running","stopped"])");

    const Outcome both =
        run("sdebug gdb --ranks 0,2 -- -batch -ex 'break tick' -ex continue -ex continue -ex continue");
    EXPECT_EQ(count_of(both.out, "hit Breakpoint 1"), 3) << both;
    EXPECT_THAT(both.out + both.err, Not(HasSubstr("SIG")));
}

TEST_F(Debugging, FetchesOnlyTheFilesThatDifferFromThisHosts) {
    on_node("n2", "mkdir -m 755 /tmp/only-here && cp /lib/*/libc.so.6 " + programs + "ticker /tmp/only-here");
    afterwards("n2", "rm -r /tmp/only-here");
    StoppedStep step("-w n2 --export=LD_LIBRARY_PATH=/tmp/only-here /tmp/only-here/ticker");
    const Outcome outcome =
        run("sdebug gdb -- -batch -ex 'break tick' -ex continue -ex 'info sharedlibrary'");
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("tick (count=0)"), HasSubstr(" target:/tmp/only-here/libc.so.6"),
                                   ContainsRegex(" /lib[^ ]*/ld-linux")));
}

TEST_F(Debugging, NeitherCallingAFunctionNorTypingRunKillsTheRank) {
    Command srun = start_ticking("srun ticker", 1);
    EXPECT_THAT(run("sdebug gdb -- -batch -ex run -ex 'print (int)getuid()'").out, HasSubstr("$1 = 1001"));
    expect_unharmed(srun, 1);
}

TEST_F(Debugging, ReachesAProgramBeneathAWrapper) {
    Command srun = start_ticking("srun -N2 bash -c 'ticker; true'", 2);
    EXPECT_THAT(run("sdebug gdb --ranks 1 --program ticker -- -batch -ex backtrace").out,
                HasSubstr("in main"));
    expect_unharmed(srun, 2);
}

TEST_F(Debugging, AnIdeFollowsLaunchJsonThroughGdbsMachineInterface) {
    const std::string settings =
        output_of("sed 's/${input:rank}/2/' /opt/debugger-stop/share/debugger-stop/launch.json");
    Command gdb = start("gdb --interpreter=mi " + programs + "ticker");
    gdb.type(jq(settings,
                ".configurations[0] | .setupCommands[].text, \"-target-select remote \" + "
                ".miDebuggerServerAddress") +
             "\n");
    StoppedStep step("-N4 ticker");  // The IDE was started first.
    gdb.await_out("^connected");
    gdb.type("-break-insert tick\n-exec-continue\n");
    EXPECT_THAT(gdb.await_out("func=\"tick\""), Not(HasSubstr("SIG")));
    EXPECT_TRUE(eventually([&] { return count_of(step.srun.so_far().out, "ticking") == 4; }));
    gdb.type("-interpreter-exec console kill\n-gdb-exit\n");  // The stop button.
    gdb.finish();
    expect_unharmed(step.srun, 4);
}

TEST_F(Debugging, RefusalsNameTheCauseAndTheFix) {
    StoppedStep step("-N3 hello");
    cover("n2", "/usr/bin/gdbserver", "/dev/null");
    const Outcome no_server = run("sdebug gdb --ranks 1 -- -batch");
    EXPECT_THAT(no_server.err, HasSubstr("install gdbserver on the compute nodes"));
    EXPECT_EQ(no_server.status, 1);

    const Gdb first("sdebug gdb --ranks 2 --keep-stopped");
    EXPECT_THAT(run("sdebug gdb --ranks 2 -- -batch").err, HasSubstr("rank 2: another debugger has it"));
    EXPECT_THAT(run("sdebug gdbserver --ranks 0,2").err, HasSubstr("at most one process"));
    EXPECT_EQ(step.stopped_ranks(), "0-1");
}

using GdbDeaths = Debugging;

TEST_F(GdbDeaths, WhicheverPartSurvivesTakesTheBreakpointsOut) {
    const std::vector<std::string> blows{
        "on-node n2 pkill -KILL -x gdbserver", "on-node n2 pkill -KILL -f 'sdebug-agent protoco[l]' --oldest",
        "on-node n2 pkill -TERM -f 'sdebug-agent protoco[l]|gdbserve[r]'",
        "pkill -KILL -f 'job-name=sdebu[g]' --oldest",
        "scancel $(squeue --steps -h -o '%i %j' | awk '$2 == \"sdebug-agent\" {print $1}')"};
    for (const std::string options : {"", "--debugger-crash"}) {
        for (const std::string& blow : blows) {
            SCOPED_TRACE(options + " " + blow);
            Command srun = start_ticking("srun -w n2 " + options + " ticker", 1);
            Gdb gdb("sdebug gdb --keep-stopped");
            gdb.ask("set breakpoint always-inserted on");
            gdb.ask("break exit");
            gdb.ask("hbreak _exit");
            gdb.process.type("continue\n");
            gdb.process.await_out("Continuing");
            output_of("sdebug ranks");  // Time for gdb to resume it.
            run(blow, "root");
            gdb.process.await_out("(gdb) ");
            gdb.process.finish();
            expect_unharmed(srun, 1);
            ASSERT_TRUE(empties());
        }
    }
}

using Patience = Cluster;

TEST_F(Patience, RanksWaitForAStoppedOneBeyondSlurmsPmixLimit) {
    // The site's limit is shortened from 300 s, and a plain step shows that it bites.
    afterwards("login", "rm /etc/slurm/mpi.conf; scontrol reconfigure");
    output_of("echo PMIxTimeout=3 >/etc/slurm/mpi.conf; scontrol reconfigure", "root");
    ASSERT_TRUE(eventually([] {
        return run("env -u SLURM_PMIX_FENCE srun --mpi=pmix -N2 --kill-on-bad-exit bash -c 'sleep "
                   "$((SLURM_PROCID * 9)); exec ring'")
                   .status != 0;
    }));
    const Outcome outcome =
        run("srun --mpi=pmix -N2 --debugger-stop --debugger-ranks=1 --debugger-timeout=9s ring");
    EXPECT_EQ(outcome.out, "2 ranks finished with sum 3\n") << outcome;
}

}  // namespace
}  // namespace debugger_stop::testing
