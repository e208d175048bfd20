// sdebug watch, in a sandbox with no plugin but for the last suite.

#include "tests/cluster/launcher.hpp"

namespace debugger_stop::testing {
namespace {

class Watch : public Cluster {
protected:
    static constexpr auto sbatch = ScriptedJob::Place::sbatch;

    static Command watch(const std::string& options) {
        Command started = start("sdebug watch " + options);
        started.await_err("watching");
        return started;
    }

    /// Rank 2 is past MPI_Init, and calls MPI_Abort once the file "go" exists.
    static Command start_doomed() {
        return start_until("srun -N4 --mpi=pmix doomed late-abort 2", "waiting", 1);
    }

    static std::string tracers_of(const std::string& program) {
        return on_node("n3", "sed -n 's/^TracerPid:\\s*//p' /proc/$(pgrep -x " + program + ")/status");
    }

    void TearDown() override {
        run("rm -rf go saved slow slow.debug");
        Cluster::TearDown();
    }
};

TEST_F(Watch, ReportsAndSavesTheFailureOfAStepThatWasRunningAndEndsWithIt) {
    Command srun = start_doomed();
    Command watcher = watch("--crash --report saved --cores odd");
    output_of("touch go");
    const Outcome outcome = watcher.finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, ContainsRegex("rank 2 of step [0-9.]+ on n3 failed: MPI_Abort with code "
                                           "5.*doomed.cpp.*3 ranks: 0-1,3.*MPI_Barrier"));
    EXPECT_THAT(outcome.err,
                ContainsRegex("^sdebug: watching 4 ranks[^\n]*\nsdebug: step [0-9.]+ has ended[^\n]*\n$"));
    EXPECT_THAT(output_of("sdebug why --from saved/*"), HasSubstr("rank 2"));
    EXPECT_NE(srun.finish().status, 0);
}

TEST_F(Watch, InABatchScriptWaitsForTheLaunchAndCancelsADeadlock) {
    const ScriptedJob job(sbatch, "-N4",
                          "sdebug watch --hang 2s --on-hang cancel &\nsleep 3\n"
                          "srun --mpi=pmix sdebug run --mpi stall mismatch\nwait $!; echo watch $?");
    EXPECT_THAT(job.await("watch 0"),
                ContainsRegex("watching 4 ranks of step " + job.id +
                              "[.]0 .*deadlocked by rank 2.*stall.c.*--on-hang: ending"));
}

TEST_F(Watch, InABatchScriptReportsACrashBehindAWrapper) {
    const ScriptedJob job(sbatch, "-N4",
                          "sdebug watch &\n"
                          "srun -K --mpi=pmix sdebug run sh -c 'until test -e go; do sleep 0.1; done; doomed "
                          "segv 1; exit $?'\nwait; echo over");
    job.await("watching");
    output_of("touch go");
    EXPECT_THAT(job.await("over"),
                ContainsRegex("rank 1 of step [0-9.]+ on n2 failed: SIGSEGV.*write_through"));
}

TEST_F(Watch, NeverKeepsAScriptWaiting) {
    std::vector<Command> jobs;
    for (const std::string script : {"sdebug watch 2>&1 | cat | cat & true; wait",
                                     "for i in 1 2; do sdebug watch & srun true; done; wait",
                                     "sleep 1000 & s=$!; sdebug watch & wait $!; kill $s",
                                     "sdebug watch & w=$!; sleep 1000 & srun sleep 0.1; wait $w; kill $!",
                                     "sdebug watch $SLURM_JOB_ID.batch & sleep 1; wait",
                                     "srun true; sdebug watch --wait $SLURM_JOB_ID.0 & wait"})
        jobs.push_back(start("sbatch --wait --output=/dev/null --wrap '" + script + "'"));
    jobs.push_back(start("salloc bash -c 'sdebug watch & srun true; wait'"));
    for (Command& job : jobs) EXPECT_EQ(job.finish().status, 0) << &job - jobs.data();
}

TEST_F(Watch, SavesWithNoOutputUnderTheJobsOwnNameAndOutlivesAWarning) {
    const std::string launch =
        "srun -K sh -c 'trap \"\" TERM; until test -e go; do sleep 0.1; done; exec brittle segv'";
    {
        const ScriptedJob job(sbatch, "-N1",
                              "sdebug watch --report saved/a >/dev/null &\n" + launch + "\nwait; echo over");
        job.await("watching");
        output_of("scancel --signal=TERM " + job.id + "; touch go");
        job.await("over");
    }
    const ScriptedJob job(sbatch, "-N1 -J ocean", "rm go\n" + launch);
    Command watcher = watch(job.id + " --report saved/%x");
    output_of("touch go");
    watcher.finish();
    EXPECT_EQ(output_of("ls saved/*/*/snapshot.json | cut -d/ -f2"), "a\nocean");
}

TEST_F(Watch, AHeterogeneousStepIsWatchedWhole) {
    const ScriptedJob job(sbatch, "-N1",
                          "#SBATCH hetjob\n#SBATCH -N1\nsdebug watch &\nsrun ticker : ticker; wait");
    job.await("watching 2 ranks");
}

TEST_F(Watch, ARankThatItCannotTakeIsStillThereForOtherCommands) {
    const Command srun = start_ticking("srun -N1 -n2 ticker", 2);
    Command gdb = start("sdebug gdb --ranks 0");
    gdb.await_out("(gdb)");
    Command watcher = watch("");
    EXPECT_THAT(watcher.so_far().err, HasSubstr("rank 0: another debugger has it"));
    gdb.close_input();
    gdb.finish();
    EXPECT_TRUE(eventually([] {
        return jq(run("sdebug ranks -f json").out, "[.ranks[].state]") == R"(["running","running"])";
    }));
}

TEST_F(Watch, AFaultInsideMpiShowsNoFrameOfTheRecorder) {
    const Command srun = start("srun -K --mpi=pmix sdebug run --stop --mpi doomed inside-send");
    Command watcher = watch("--wait");
    output_of("sdebug continue");
    EXPECT_THAT(watcher.finish().out, AllOf(ContainsRegex("SIGSEGV.*doomed.cpp.*MPI_Sendrecv"),
                                            Not(ContainsRegex("recorder|exports.cpp"))));
}

TEST_F(Watch, KeepsACrashedRankForGdb) {
    Command srun = start("srun -N2 -K --mpi=pmix sdebug run --stop doomed segv 1");
    Command watcher = watch("--wait --crash=stop");
    output_of("sdebug continue");
    watcher.await_out("kept alive");
    EXPECT_THAT(output_of("sdebug print answer --ranks 1"), HasSubstr("42"));
    EXPECT_THAT(output_of("sdebug gdb -- -batch -ex backtrace"), HasSubstr("write_through"));
    run("sdebug continue");
    EXPECT_THAT(srun.finish().err, HasSubstr("task 1: Segmentation fault"));
    EXPECT_EQ(watcher.finish().status, 0);
}

TEST_F(Watch, SaysWhyItCannot) {
    EXPECT_THAT(run("sdebug watch").err, HasSubstr("no running step"));
    for (const auto& [options, cause] : {std::pair("--hang soon", "--hang: "),
                                         {"--crash=keep", "--crash: "},
                                         {"--crash --on-hang cancel", "add --hang"},
                                         {"--cores odd", "add --report"}}) {
        const Outcome outcome = run(std::string("sdebug watch ") + options);
        EXPECT_EQ(outcome.status, 2);
        EXPECT_THAT(outcome.err, HasSubstr(cause));
    }
    const Command srun = start_ticking("srun ticker", 1);
    const Command first = watch("--hang 1h");
    const Outcome second = run("sdebug watch");
    EXPECT_EQ(second.status, 1);
    EXPECT_THAT(second.err, HasSubstr("another sdebug watch has it"));
}

TEST_F(Watch, WhatCannotBeWatchedRunsAsAlone) {
    make_script_that_is_not_dumpable();
    write_file("job", R"(#!/bin/sh -e
until test -e go; do sleep 0.1; done
setuid-root
hello-asan
strace -f -o /dev/null hello
gdb -batch-silent -return-child-result -ex run hello
/usr/bin/python3 secret.py)");
    const std::string alone = output_of("touch go; srun ./job && rm go");
    EXPECT_THAT(alone, HasSubstr("euid 0"));

    Command srun = start("srun ./job");
    Command watcher = watch("--wait");
    output_of("touch go");
    const Outcome outcome = srun.finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(trim(outcome.out), alone);
    const Outcome told = watcher.finish();
    EXPECT_THAT(told.out + told.err, HasSubstr("it is setuid"));
}

TEST_F(Watch, AReadThatHangsHoldsUpNeitherTheJobNorItsSignals) {
    make_program_whose_read_hangs("awkward");
    Command srun = start_until("srun -w n1 ./slow rest", "ready", 1);
    Command watcher = watch("--crash --hang 1s");
    EXPECT_TRUE(eventually([] { return on_node("n1", "ps -Le -o wchan=").contains("wait_for_p"); }));
    on_node("n1", "pkill -TERM -x slow");
    EXPECT_EQ(srun.finish(15s).status, 143);
    watcher.finish();
}

using WatchEnding = Watch;

TEST_F(WatchEnding, InAnyWayLeavesTheJobToEndAsItDoesAlone) {
    const auto end_of = [](Command& srun) {
        output_of("touch go");
        const Outcome outcome = srun.finish();
        output_of("rm go");
        // Open MPI 5 may lose its message, and Slurm may kill the rank before it exits.
        const bool has_aborted = outcome.err.contains("MPI_ABORT was invoked on rank 2") ||
                                 outcome.err.contains("task 2: Exited with exit code 5");
        return fmt::format("{:d} {}", has_aborted, count_of(outcome.err, "Trace/breakpoint"));
    };
    const std::string our_step =
        "$(squeue --steps --noheader --format '%i %j' | awk '$2 == \"sdebug-agent\" {print $1}' | tail -n 1)";
    const std::vector<std::function<void(Command&)>> endings{
        [](Command& watcher) { watcher.signal(SIGINT); },
        [](Command& watcher) { watcher.signal(SIGHUP); },
        [](Command& watcher) { watcher.signal(SIGKILL); },
        [&](Command&) { output_of("scancel --signal=KILL " + our_step); },
        [](Command&) { on_node("n3", "kill -KILL $(pgrep -f 'debugger-stop-helpe[r] ')"); },
        [](Command&) { on_node("n3", "kill -KILL $(pgrep -f 'sdebug-agent protoco[l]')"); },
    };
    for (const auto& end : endings) {
        SCOPED_TRACE(&end - endings.data());
        Command srun = start_doomed();
        const std::string code =
            "grep -F libmpi.so /proc/$(pgrep -x doomed)/maps | awk '/r-x/ {print $1}' | { IFS=- read -r from "
            "to; "
            "dd if=/proc/$(pgrep -x doomed)/mem bs=4096 skip=$((0x$from / 4096)) count=$(((0x$to - 0x$from) "
            "/ 4096)) status=none; } | cksum";
        const std::string untouched = on_node("n3", code);
        Command watcher = watch("--crash");
        ASSERT_TRUE(eventually([&] { return on_node("n3", code) != untouched; }));
        end(watcher);
        watcher.finish();
        EXPECT_TRUE(
            eventually([&] { return tracers_of("doomed") == "0" && on_node("n3", code) == untouched; }));
        EXPECT_TRUE(
            eventually([] { return run("squeue --steps --noheader --format %j").out == "doomed\n"; }));
        EXPECT_EQ(end_of(srun), "1 0");
        ASSERT_TRUE(empties());
    }
}

TEST_F(WatchEnding, LeavesStoppedRanksStoppedAndTheOthersRunning) {
    Command srun = start_ticking("srun -N4 ticker", 4);
    output_of("sdebug stop --ranks 0");
    Command watcher = watch("");
    output_of("sdebug stop --ranks 1");
    output_of("sdebug continue --ranks 2 --to tick");
    watcher.signal(SIGTERM);
    EXPECT_EQ(watcher.finish().status, 0);
    EXPECT_EQ(jq(output_of("sdebug ranks -f json"), "[.ranks[].state]"),
              R"(["stopped","stopped","stopped","running"])");
    output_of("sdebug continue; touch finish");
    EXPECT_EQ(srun.finish().status, 0);
}

TEST_F(WatchEnding, LetsAKeptRankDie) {
    for (const bool is_killed : {false, true}) {
        Command srun = start("srun sdebug run --stop brittle segv");
        Command watcher = watch("--wait --crash=stop");
        output_of("sdebug continue");
        watcher.await_out("kept alive");
        ASSERT_TRUE(eventually([] { return run("sdebug ranks").out.contains("crashed"); }));
        is_killed ? void(on_node("n1", "kill -KILL $(pgrep -f 'debugger-stop-helpe[r] ')"))
                  : watcher.signal(SIGINT);
        EXPECT_EQ(srun.finish().status, 139);
        ASSERT_TRUE(empties());
    }
}

TEST_F(WatchEnding, ACancelledJobIsNoFailure) {
    const Command srun = start_ticking("srun -N4 ticker", 4);
    Command watcher = watch("");
    output_of("scancel --me");
    const Outcome outcome = watcher.finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.out, "");
}

TEST_F(WatchEnding, NeitherItsStartNorItsLooksNorItsEndCutACall) {
    const std::string moving = "srun blocked ignored write writev send recv";
    const std::string all = moving + " epoll_wait sigtimedwait read-timeout";
    const std::string alone = output_of(all);

    Command watched_once = start_until(all, "blocked", 1);
    output_of("sdebug watch --crash --hang 1s");
    EXPECT_EQ(trim(watched_once.finish().out), alone);
    ASSERT_TRUE(empties());

    Command watched_often = start_until(moving, "blocked", 1);
    EXPECT_TRUE(eventually([&] {
        run("timeout 0.5 sdebug watch --crash --hang 1s");
        return !watched_often.is_running();
    }));
    EXPECT_EQ(count_of(watched_often.finish().out, "whole, intact"), 4);
}

using WatchUnderLaunchers = Watch;

TEST_F(WatchUnderLaunchers, MpirunsRanksHaveTheirOwnNumbers) {
    for (const std::string& launch : {open_mpi_4 + " sdebug run doomed", mpich + " doomed-mpich"}) {
        const ScriptedJob job(
            sbatch, "-N4 -n4",
            "rm -f go; sdebug watch &\n" + launch + " late-abort 2\nwait $!; echo watch $?");
        job.await("watching 4 ranks");
        job.await("waiting");
        output_of("touch go");
        EXPECT_THAT(
            job.await("watch 0"),
            ContainsRegex("rank 2 of step [^\n]* on n3 failed: MPI_Abort with code 5.*3 ranks: 0-1,3"));
    }
}

TEST_F(WatchUnderLaunchers, TorchrunsRanksAreWatchedAgainWhenItRestartsThem) {
    if (!is_installed(torchrun)) GTEST_SKIP() << "./dev installs PyTorch only where there is micromamba";
    write_file("worker.py", R"(import os, time
while os.environ["RANK"] != "1" or not os.path.exists("go"): time.sleep(0.1)
os.remove("go")
raise ValueError("nan loss " + os.environ["TORCHELASTIC_RESTART_COUNT"]))");
    const Command srun =
        start("srun " + torchrun + " --standalone --nproc-per-node=2 --max-restarts=1 worker.py");
    Command watcher = start("sdebug watch --wait --crash");
    for (const std::string round : {"0", "1"}) {
        watcher.await_err("watching 2 ranks");
        output_of("touch go");
        EXPECT_THAT(watcher.await_out("nan loss " + round), HasSubstr("rank 1 of step"));
    }
    EXPECT_EQ(watcher.finish().status, 0);
}

using WatchBesideThePlugin = Watch;

TEST_F(WatchBesideThePlugin, LeavesItsWatchAloneAndTakesWhatItHasOnlyStopped) {
    {
        const Command srun = start_ticking("srun --debugger-crash ticker", 1);
        EXPECT_THAT(run("sdebug watch").err, HasSubstr("the plugin watches it already"));
    }
    output_of("scancel --me");
    ASSERT_TRUE(empties());
    StoppedStep step("brittle segv");
    Command watcher = watch("--crash");
    output_of("sdebug continue");
    EXPECT_THAT(watcher.finish().out, ContainsRegex("failed: SIGSEGV.*brittle.f90"));
}

}  // namespace

}  // namespace debugger_stop::testing
