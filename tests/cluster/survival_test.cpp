// Nothing that a job loads makes the helper fail, and no death or hang of ours harms the job.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

const std::string watched = "srun -w n1 --debugger-crash --debugger-hang=1m ";
const std::string helpers_agent = "-f 'sdebug-agent --for-helpe[r]'";

class Survival : public Cluster {
protected:
    static void kill_helper() { on_node("n1", fmt::format("kill -KILL {}", helper_on("n1").pid)); }

    void TearDown() override {
        run("rm -f go slow slow.debug");
        Cluster::TearDown();
    }
};

TEST_F(Survival, TheHelperStaysSmallThroughAThousandLibrariesAndSixHundredPrograms) {
    write_file("job", "#!/bin/bash\nmkdir many; cd many; touch go\nfor i in {1..1000}; do cp " + programs +
                          "libcallback.so $i.so; done\nloader ./*.so\n"
                          "for i in {1..600}; do cp /bin/false $i; ./$i; done\n"
                          "echo done; read; cd; rm -r many; exec brittle segv\n");
    Command srun = start_until(watched + "./job", "done", 1);
    const Row helper = helper_on("n1");
    EXPECT_LT(std::stoi(helper.status("VmHWM")), 10'000);
    EXPECT_THAT(on_node("n1", fmt::format("cat /proc/{}/maps", helper.pid)), Not(HasSubstr("libdw")));
    srun.type("\n");
    EXPECT_THAT(srun.finish().err, ContainsRegex("failed: SIGSEGV.*crack [^\n]*\\(brittle.f90"));
}

TEST_F(Survival, AProgramThatIsRewrittenInPlaceHasItsOwnSymbols) {
    const Outcome outcome =
        run(watched + fmt::format("bash -c 'cp {0}awkward app; ./app library nowhere; sleep 2; "
                                  "cp {0}brittle app; ./app segv; exit $?'",
                                  programs));
    EXPECT_THAT(
        outcome.err,
        ContainsRegex(
            "crashed: SIGSEGV.*in_library [^\n]*\\(awkward.c.*failed: SIGSEGV.*crack [^\n]*\\(brittle.f90"));
}

TEST_F(Survival, NoFileOfTheJobsStaysOpenBetweenLooks) {
    const Command srun = start_ticking("srun -w n1 --debugger-crash --debugger-hang=1s ticker", 1);
    EXPECT_TRUE(eventually([] {
        const std::string open = on_node(
            "n1", "for p in $(pgrep " + helpers_agent + "); do cat /proc/$p/maps; ls -l /proc/$p/fd; done");
        return count_of(open, "[stack]") == 2 && count_of(open, "ticker") == 0;
    }));
}

TEST_F(Survival, AJobOutlivesItsHelperAndSrunSaysOnceThatReportsAreOff) {
    Command srun = start(watched + "loader " + programs + "libcallback.so");
    srun.await_err("ready");
    kill_helper();
    srun.await_err("the helper on n1 died, so reports are off");
    output_of("touch go");
    const Outcome outcome = srun.finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(count_of(outcome.err, "debugger-stop:"), 1) << outcome;
}

TEST_F(Survival, MpiAbortWorksAfterTheAgentAndThenTheHelperHaveDied) {
    const std::string job = "--mpi=pmix doomed late-abort";
    Command srun = start_until(watched + job, "waiting", 1);
    const std::string first_agent = on_node("n1", "pgrep " + helpers_agent);
    on_node("n1", "kill -KILL " + first_agent);
    ASSERT_TRUE(eventually([&] {  // The next one has been told of the trap, and waits for more.
        const std::string agent = on_node("n1", "pgrep --runstates S " + helpers_agent + " || true");
        return !agent.empty() && agent != first_agent && Row{"n1", std::stoi(agent)}.status("Threads") == "2";
    }));
    kill_helper();
    srun.await_err("reports are off");
    output_of("touch go");
    EXPECT_THAT(srun.finish().err, AllOf(ContainsRegex("MPI_ABORT was invoked|exit code 5"),
                                         Not(HasSubstr("Trace/breakpoint"))));
}

TEST_F(Survival, AProgramThatCannotBeScannedInTimeRunsUnwatched) {
    Command srun = start_until(watched + "bash -c 'echo ready; read; hello-asan; exit $?'", "ready", 1);
    on_node("n1", "pkill -STOP " + helpers_agent);
    srun.type("\n");
    const Outcome outcome = srun.finish();
    EXPECT_THAT(outcome.err,
                HasSubstr("hello-asan is not watched, because reading the job's files took more"));
    EXPECT_THAT(outcome.out, HasSubstr("hello from"));
    EXPECT_EQ(outcome.status, 0);
}

TEST_F(Survival, AnAgentThatDiesIsReplaced) {
    Command srun = start_ticking(watched + "ticker", 1);
    on_node("n1", "pkill -KILL " + helpers_agent + "; pkill -BUS -x ticker");
    EXPECT_THAT(srun.finish().err, ContainsRegex("failed: SIGBUS.*ticker.c"));
}

TEST_F(Survival, WithoutAnAgentTheJobRunsAndSrunSaysWhyThereAreNoReports) {
    for (const auto& [stand_in, cause] : {std::pair("/dev/null", "reports are off, because cannot run"),
                                          {"/bin/false", "is not watched, because the agent"}}) {
        cover("n1", "/opt/debugger-stop/libexec/sdebug-agent", stand_in);
        const Outcome outcome =
            run(watched + "bash -c 'for i in {1..9}; do hello; sleep 0.1; done; hello-asan'");
        EXPECT_EQ(outcome.status, 0) << outcome;
        EXPECT_EQ(count_of(outcome.out, "hello"), 10);
        EXPECT_THAT(outcome.err, HasSubstr(cause));
        EXPECT_EQ(count_of(outcome.err, "debugger-stop:"), 1) << outcome;
    }
}

TEST_F(Survival, AReadThatHangsHoldsUpNeitherTheJobNorItsSignals) {
    make_program_whose_read_hangs("awkward");
    Command srun = start_until("srun -w n1 --debugger-crash --debugger-hang=1s ./slow rest", "ready", 1);
    EXPECT_TRUE(eventually([] {
        return on_node("n1", "ps -L -o wchan= $(pgrep " + helpers_agent + ")").contains("wait_for_p");
    }));
    on_node("n1", "pkill -TERM -x slow");
    EXPECT_EQ(srun.finish(15s).status, 143);
    EXPECT_TRUE(empties());

    Command searching = start("srun -w n1 --debugger-stop-at=rest ./slow rest");
    searching.await_err("still waiting for a rank to reach rest");
    on_node("n1", "pkill -TERM -x slow");
    EXPECT_EQ(searching.finish(15s).status, 143);
    EXPECT_TRUE(empties());
}

TEST_F(Survival, ACrashIsReportedEvenIfItsNamesCannotBeRead) {
    make_program_whose_read_hangs("awkward");
    const Outcome outcome = run(watched + "./slow library nowhere");
    EXPECT_THAT(outcome.err, ContainsRegex("failed: SIGSEGV.* 0x[0-9a-f]+ \\(slow\\).*frames in "
                                           "/home/user1/slow have no names: reading it took more than"));
    EXPECT_EQ(outcome.status, 139);
}

TEST_F(Survival, ACrashKeepsItsFunctionsNamesIfTheStepIsKilledBeforeItsLinesAreRead) {
    output_of("cp " + programs +
              "awkward slow; objcopy --only-keep-debug slow slow.debug; strip --strip-debug slow; "
              "objcopy --add-gnu-debuglink=slow.debug slow; rm slow.debug; mkfifo slow.debug");
    Command srun = start(watched + "./slow library nowhere");
    ASSERT_TRUE(eventually([] { return count_of(on_node("n1", "ps -eL -o wchan="), "wait_for_p") > 0; }));
    on_node("n1", "pkill -KILL -x slow");
    EXPECT_THAT(srun.finish().err,
                ContainsRegex("failed: SIGSEGV.*in_library \\(slow\\).*slow have no names"));
}

}  // namespace
}  // namespace debugger_stop::testing
