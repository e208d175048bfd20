// --debugger-crash and --debugger-hang leave the answer in the job's output.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

class Crashes : public Cluster {
protected:
    /// The output file of a batch job on four nodes. It ends with the status of the last command.
    static std::string batch(const std::string& script) {
        write_file("job", "#!/bin/bash\n" + script + "\necho \"status $?\"\n");
        return output_of("sbatch --wait -N4 -o job.out job >/dev/null; cat job.out");
    }

    /// Only our lines, without their prefix.
    static std::string report_in(const std::string& output) {
        constexpr std::string_view prefix = "debugger-stop: ";
        std::string report;
        for (const std::string_view line : split(output, "\n")) {
            if (const std::size_t at = line.find(prefix); at != std::string_view::npos)
                report.append(line.substr(at + prefix.size())) += '\n';
        }
        return report;
    }

    static std::string status_in(const std::string& output) { return captured(output, "^status ([0-9]+)$"); }
};

TEST_F(Crashes, OneShortReportLeadsWithTheFaultAndShowsTheOthers) {
    for (const std::string job : {"--mpi=pmix doomed segv 2", "--mpi=pmi2 doomed-mpich segv 2"}) {
        const std::string output = batch("srun --debugger-crash --kill-on-bad-exit " + job);
        EXPECT_THAT(
            report_in(output),
            ContainsRegex(
                "^rank 2 of step [0-9.]+ on n3 failed: SIGSEGV \\(Segmentation fault\\) at address 0x10\n"
                " +main [^\n]*\\(doomed.cpp:[0-9]+\\)\n +.*fail [^\n]*\\(doomed.cpp:[0-9]+\\)\n "
                "+[^\n]*write_through "
                "\\(pointer=0x10 <bad pointer>, answer=42\\) \\(doomed.cpp:[0-9]+\\)\n"
                "the other ranks.*3 ranks: 0-1,3 on n\\[1-2,4\\].*MPI_Barrier[^\n]*\nreported at "
                "[-0-9]+T[0-9:]+[-+][0-9]+\n$"))
            << output;
        EXPECT_THAT(output, HasSubstr("task 2: Segmentation fault"));
    }
}

TEST_F(Crashes, EveryWayOfFailingShowsItsStack) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"--mpi=pmix doomed thread 1", "SIGSEGV.*write_through"},
        {"--mpi=pmix doomed overflow 1",
         "SIGSEGV[^\n]*: stack overflow; the limit is [0-9.]+ MiB.*recurse[^\n]*\n +\\(deep recursion\\)"},
        {"--mpi=pmix doomed throw 1",
         "SIGABRT[^\n]*: uncaught std::runtime_error: no convergence\n.*fail "
         "[^\n]*\\(doomed.cpp.*__cxa_throw"},
        {"--mpi=pmix doomed abort 1", "failed: MPI_Abort with code 5\n.*fail [^\n]*\\(doomed.cpp.*MPI_Abort"},
        {"--mpi=pmi2 doomed-mpich abort 1", "failed: MPI_Abort with code 5\n.*fail [^\n]*\\(doomed.cpp"},
        {"--mpi=pmix doomed exit 1",
         "failed: exit status 3\n.*fail [^\n]*\\(doomed.cpp:[0-9]+\\)\nthe other"},
        {"--mpi=pmix bash -c 'grep -q x /dev/null; doomed segv 1; exit $?'",
         "^rank 1 [^\n]*SIGSEGV.*write_through"},
        // These first print a backtrace of their own, which takes each rank a different time.
        {"-N1 bash -c 'grep -q x /dev/null; brittle stop; exit $?'",
         "^rank 0 [^\n]*exit status 4 [^\n]*was brittle\\)\n.*crack [^\n]*\\(brittle.f90:12\\)"},
        {"-N1 brittle segv", "^rank 0 [^\n]*SIGSEGV.*crack [^\n]*\\(brittle.f90:13\\)"},
        {"-N1 /usr/bin/python3 -X faulthandler -c 'import ctypes; ctypes.string_at(8)'",
         "^rank 0 [^\n]*SIGSEGV[^\n]*address 0x8\n"},
        {"env GFORTRAN_ERROR_BACKTRACE=0 brittle bounds",
         "^ranks 0-3 [^\n]*exit status 2\n.*crack [^\n]*\\(brittle.f90:14\\)"},
    };
    for (const auto& [job, pattern] : cases) {
        const std::string output = batch("export SLURM_DEBUGGER_CRASH=1\nsrun --kill-on-bad-exit " + job);
        EXPECT_THAT(report_in(output), ContainsRegex(pattern)) << job << "\n" << output;
        EXPECT_EQ(count_of(report_in(output), "failed"), 1) << job << "\n" << output;
    }
}

TEST_F(Crashes, TheRankDiesAsItWouldHaveAndLeavesItsCore) {
    if (run("grep -qx core /proc/sys/kernel/core_pattern && prlimit --core=unlimited true").status != 0)
        GTEST_SKIP() << "this machine does not write a core file into the working folder";
    for (const auto& [job, ending] : {std::pair("brittle segv", "Segmentation fault (core dumped)\n139\n1\n"),
                                      {"brittle stop", "exit code 4\n4\n0\n"}}) {
        for (const char* option : {"", "--debugger-crash"}) {
            const Outcome outcome = run(fmt::format(
                "rm -f core*; prlimit --core=unlimited srun --propagate=CORE {} {} 2>&1 | grep 'task 0'; "
                "echo ${{PIPESTATUS[0]}}; find . -name 'core*' -size +8 | wc -l",
                option, job));
            EXPECT_THAT(outcome.out, ::testing::EndsWith(ending)) << option;
        }
    }
}

TEST_F(Crashes, AnotherThreadCannotEndTheRankWhileItsCrashIsReported) {
    const Outcome outcome = run("OMPI_MCA_opal_signal= srun --debugger-crash --mpi=pmix doomed threads");
    EXPECT_THAT(outcome.err, HasSubstr("failed: SIGSEGV"));
    EXPECT_EQ(outcome.status, 139);
}

TEST_F(Crashes, AFaultIsReportedEvenIfAnotherThreadTakesItsHandlerAwayMeanwhile) {
    for (int round = 0; round < 12; ++round) {
        const Outcome outcome = run("srun --debugger-crash --mpi=pmix doomed race");
        EXPECT_THAT(outcome.err, ContainsRegex("failed: SIGSEGV.*write_through"));
        EXPECT_EQ(outcome.status, 139);
    }
}

TEST_F(Crashes, ADebugFileIsFoundAfterTheProgramsFirstProcessHasGone) {
    output_of("cp " + programs +
              "awkward split && objcopy --only-keep-debug split split.debug && "
              "objcopy --strip-debug --add-gnu-debuglink=split.debug split");
    EXPECT_THAT(run("srun --debugger-crash sh -c './split; ./split library nowhere'").err,
                ContainsRegex("in_library [^\n]*\\(awkward.c:"));
}

TEST_F(Crashes, HealthyJobsAndSurvivedFaultsGetNoReport) {
    const std::string output = batch(
        "srun --debugger-crash --debugger-hang=1m --mpi=pmix bash -c 'grep -q x /dev/null; doomed survive'");
    EXPECT_EQ(report_in(output), "");
    EXPECT_EQ(count_of(output, "finished"), 4);
    EXPECT_EQ(status_in(output), "0");
}

TEST_F(Crashes, OneSrunCanOptOut) {
    EXPECT_THAT(report_in(run("SLURM_DEBUGGER_CRASH=1 srun brittle segv").err), HasSubstr("failed: SIGSEGV"));
    const Outcome outcome = run("SLURM_DEBUGGER_CRASH=1 srun --debugger-crash=0 brittle segv");
    EXPECT_EQ(outcome.status, 139);
    EXPECT_THAT(outcome.err, HasSubstr("task 0: Segmentation fault"));
    EXPECT_EQ(report_in(outcome.err), "");
}

TEST_F(Crashes, TheReportIsAsShortFor256RanksAsForOne) {
    const std::string report = report_in(run("srun -N4 -n256 --quiet --debugger-crash worker crash").err);
    EXPECT_THAT(report, ContainsRegex("^ranks [0-9,.-]+ of step [^\n]*SIGSEGV"));
    EXPECT_LT(count_of(report, "\n"), 110);
}

TEST_F(Crashes, StopKeepsTheRankAtTheFaultForGdb) {
    for (const std::string way : {"segv", "thread", "threads"}) {
        Command srun =
            start(std::string(way == "threads" ? "OMPI_MCA_opal_signal= UCX_HANDLE_ERRORS=none " : "") +
                  "srun -N4 --debugger-crash=stop --kill-on-bad-exit --mpi=pmix doomed " + way + " 2");
        srun.await_err("kept alive for 30 min");
        EXPECT_TRUE(eventually([] {
            return jq(output_of("sdebug ranks -f json"), "[.ranks[].state]") ==
                   R"(["running","running","crashed","running"])";
        }));
        const Outcome gdb = run("sdebug gdb -- -batch -ex 'print answer'");
        EXPECT_THAT(gdb.out,
                    AllOf(ContainsRegex("write_through \\(pointer=0x10, answer=42\\)"), HasSubstr("$1 = 42")))
            << gdb;
        EXPECT_THAT(gdb.err, HasSubstr("it has failed: SIGSEGV"));
        EXPECT_TRUE(
            eventually([] { return jq(output_of("sdebug ranks -f json"), ".ranks[2].state") == "crashed"; }));
        output_of("sdebug continue");
        EXPECT_THAT(srun.finish().err, HasSubstr("task 2: Segmentation fault"));
    }
    EXPECT_EQ(run("srun --debugger-crash=stop --debugger-timeout=0.5s brittle segv").status, 139);
}

TEST_F(Crashes, OnlySdebugContinueLetsAKeptRankDie) {
    Command srun = start_ticking("srun -N2 --debugger-crash=stop ticker", 2);
    on_node("n2", "pkill -BUS -x ticker");
    srun.await_err("kept alive");
    const auto states = [] { return jq(output_of("sdebug ranks -f json"), "[.ranks[].state]"); };
    ASSERT_TRUE(eventually([&] { return states() == R"(["running","crashed"])"; }));

    output_of("sdebug gdb --ranks 0 -- -batch");
    EXPECT_THAT(
        output_of(fmt::format(
            "gdb -batch -p {} -ex 'set var MPIR_being_debugged = 1' -ex 'break MPIR_Breakpoint' -ex continue "
            "-ex 'set var MPI2DD_info.debugger_flags |= 1'",
            srun.pid())),
        HasSubstr("MPIR_Breakpoint ("));
    EXPECT_FALSE(eventually([&] { return count_of(states(), "crashed") == 0; }, 2s));
    output_of("sdebug continue");
    srun.await_err("task 1: Bus error");
}

TEST_F(Crashes, RanksAreGuardedAgainAfterAStopAndAfterGdb) {
    StoppedStep step("--debugger-crash -N2 ticker");
    EXPECT_TRUE(step.table[1].is_stopped());
    output_of("sdebug continue");
    EXPECT_THAT(run("sdebug gdb -r 1 -- -batch -ex 'break tick' -ex continue").out,
                HasSubstr("hit Breakpoint 1"));
    EXPECT_TRUE(
        eventually([&] { return step.table[1].status("TracerPid") == std::to_string(helper_on("n2").pid); }));
    on_node("n2", fmt::format("kill -BUS {}", step.table[1].pid));
    step.srun.await_err("on n2 failed: SIGBUS");
}

TEST_F(Crashes, ARankThatNoGdbEverAttachesToGoesOn) {
    Command srun = start_ticking("srun --debugger-crash ticker", 1);
    output_of("sdebug gdb -- --version; touch finish");
    EXPECT_THAT(srun.finish().out, HasSubstr("finished"));
}

TEST_F(Crashes, AFailureToWatchNeverChangesHowTheJobEnds) {
    cover("n2", helper_program, "/dev/null");
    const Outcome outcome = run("srun -N4 --debugger-crash --debugger-hang=1m hello");
    EXPECT_THAT(outcome.err, HasSubstr("runs on without reports: on n2"));
    EXPECT_EQ(count_of(outcome.out, "hello"), 4);
    EXPECT_EQ(outcome.status, 0);

    Command srun = start_ticking("srun -w n3,n4 --debugger-crash ticker", 2);
    on_node("n3", fmt::format("kill -KILL {}", helper_on("n3").pid));
    srun.await_err("the helper on n3 died");
    output_of("touch finish");
    EXPECT_EQ(srun.finish().status, 0);
}

using Children = Crashes;

TEST_F(Children, ThatCrashAreReportedAsThatAndUseUpNoReportOfTheRanks) {
    write_file("parent.py", R"(import ctypes, subprocess, time
for _ in range(5):
    child = subprocess.Popen(["brittle", "segv"], stderr=subprocess.DEVNULL)
    print(child.pid, child.wait(), flush=True)
    time.sleep(1.5)
ctypes.string_at(8)
)");
    const Outcome outcome = run("srun -w n2 --debugger-crash /usr/bin/python3 parent.py");
    const std::string report = report_in(outcome.err);
    EXPECT_THAT(report,
                ContainsRegex("^process " + captured(outcome.out, "^([0-9]+) -11$") + " \\(" + programs +
                              "brittle\\), a child of rank 0 of step [0-9.]+ on n2, crashed: SIGSEGV"));
    EXPECT_THAT(
        report,
        ContainsRegex(
            "crack [^\n]*\\(brittle.f90.*will not be reported\nrank 0 [^\n]*failed: SIGSEGV[^\n]*0x8\n"));
    EXPECT_EQ(count_of(report, "failed"), 1) << report;
    EXPECT_EQ(count_of(outcome.out, " -11\n"), 5);
}

TEST_F(Children, OfAScriptThatGoesOnAreNoFailureOfTheRank) {
    const Outcome outcome = run("srun -N2 --debugger-crash bash -c 'brittle segv; hello'");
    EXPECT_THAT(report_in(outcome.err),
                AllOf(HasSubstr("/brittle), a child of rank"), Not(HasSubstr("failed"))));
    EXPECT_EQ(count_of(outcome.out, "hello"), 2);
    EXPECT_EQ(outcome.status, 0);
}

TEST_F(Children, OfAScriptThatFailsWithThemAreTheRanksFailure) {
    for (const std::string job : {"bash -c 'brittle segv; exit $?'", "timeout 60 brittle segv",
                                  "sh -c 'timeout 60 brittle segv; exit $?'"}) {
        const std::string report = report_in(run("srun --debugger-crash " + job).err);
        EXPECT_THAT(report, AllOf(ContainsRegex("^rank 0 [^\n]*failed: SIGSEGV.*crack [^\n]*\\(brittle.f90"),
                                  Not(HasSubstr("child"))))
            << job;
    }
}

TEST_F(Children, AreKeptOnlyIfNothingButWrappersStandAboveThem) {
    EXPECT_EQ(run("srun --debugger-crash=stop perl -e 'system(\"brittle segv\")'").status, 0);
    Command srun = start("srun --debugger-crash=stop bash -c 'brittle segv; exit $?'");
    srun.await_err("kept alive");
    EXPECT_TRUE(
        eventually([] { return jq(output_of("sdebug ranks -f json"), ".ranks[0].state") == "crashed"; }));
    output_of("sdebug continue");
    EXPECT_EQ(srun.finish().status, 139);
}

using Hangs = Crashes;

TEST_F(Hangs, AreReportedOnceAndAgainOnlyAfterProgress) {
    for (const std::string job :
         {"--mpi=pmix doomed hang 1", "--debugger-crash --mpi=pmi2 doomed-mpich hang 1"}) {
        Command srun = start("rm -f go; salloc -N4 env SLURM_DEBUGGER_HANG=2s srun " + job);
        EXPECT_THAT(srun.await_err("odd out: rank 1 on n2"),
                    AllOf(HasSubstr("has moved for 2 s"), HasSubstr("MPI_Barrier"), HasSubstr("usleep")));
        EXPECT_FALSE(eventually([&] { return count_of(srun.so_far().err, "has moved") > 1; }, 4s));
        output_of("touch go");
        EXPECT_THAT(srun.await_err("odd out: rank 1 on n2"), HasSubstr("pause"));
        output_of("scancel --me");
        srun.finish();
    }
}

TEST_F(Hangs, AWorkingStoppedOrSuspendedJobIsNotHung) {
    Command ticking = start_ticking("srun -N2 --debugger-hang=1s ticker", 2);
    Command spinning = start_until("srun --debugger-hang=1s awkward spin", "ready", 1);
    StoppedStep stopped("--debugger-hang=1s hello");
    Command suspended = start_ticking("srun --debugger-hang=1s -J napping ticker", 1);
    output_of("scontrol suspend $(squeue -h -n napping -o %i)", "root");
    const auto any_report = [&] {
        return (ticking.so_far().err + spinning.so_far().err + stopped.srun.so_far().err +
                suspended.so_far().err)
            .contains("has moved");
    };
    EXPECT_FALSE(eventually(any_report, 14s));
    output_of("scontrol resume $(squeue -h -n napping -o %i)", "root");
}

TEST_F(Hangs, StacksComeShortlyBeforeATimeLimitThatWasChanged) {
    Command srun = start_ticking("srun -N4 --time=60 -J limited --debugger-hang=2s ticker", 4);
    output_of("scontrol update EndTime=now+16 JobId=$(squeue -h -n limited -o %i)", "root");
    EXPECT_THAT(srun.await_err("tick (ticker.c"),
                AllOf(ContainsRegex("reaches its time limit in [0-9]+ s, and is still progressing"),
                      Not(HasSubstr("CANCELLED"))));
}

}  // namespace
}  // namespace debugger_stop::testing
