// Stopped ranks run on when they should, as if nothing had happened.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

using Continuing = Cluster;

/// Drops the values that differ between any two steps.
std::multiset<std::string> comparable_lines(const std::string& description) {
    std::multiset<std::string> lines;
    for (std::string_view line : split(description, "\n")) {
        const std::string_view name = line.substr(0, line.find('='));
        const auto has = [&](std::string_view part) { return name.contains(part); };
        if (has("_ID") || has("SLUID") || has("JOBID") || has("PORT") || has("_PID") ||
            name.ends_with("_TIME"))
            line = name;
        lines.emplace(line);
    }
    return lines;
}

TEST_F(Continuing, LeavesTheProgramExactlyWhatItWouldHaveHad) {
    const auto describe = [](const std::string& variables, const std::string& options) {
        return run(
            fmt::format("echo some input | {} srun -Q -w n2 {} describe 'two words' '' --debugger-stop",
                        variables, options));
    };
    const Outcome plain = describe("", "");
    ASSERT_THAT(plain.out,
                AllOf(HasSubstr("argument two words\n"), HasSubstr("SigBlk"), HasSubstr("some input\n")));
    for (const Outcome& stopped : {describe("", "--debugger-stop --debugger-timeout=0.1s"),
                                   describe("SLURM_DEBUGGER_STOP=1 SLURM_DEBUGGER_TIMEOUT=0.1s", "")}) {
        EXPECT_EQ(comparable_lines(stopped.out), comparable_lines(plain.out));
        EXPECT_EQ(comparable_lines(stopped.err), comparable_lines(plain.err));
        EXPECT_EQ(stopped.status, 7);
    }
}

TEST_F(Continuing, HappensAtTheTimeoutThatTheBannerNames) {
    const Outcome outcome = run("srun -N4 --debugger-stop --debugger-timeout=1s hello");
    EXPECT_THAT(outcome.err, HasSubstr("or wait 1 s"));
    EXPECT_EQ(count_of(outcome.err, "timeout after 1 s"), 1);
    EXPECT_EQ(count_of(outcome.out, "hello"), 4);
    EXPECT_EQ(outcome.status, 0);
}

TEST_F(Continuing, HappensAtTheSitesTimeoutUnlessTheUserGivesAnother) {
    set_plugstack("optional " + plugin + " timeout=0.5s attach=all-steps");
    EXPECT_THAT(run("srun --debugger-stop hello").err, HasSubstr("timeout after 0.5 s"));
    StoppedStep step("--debugger-timeout=0 hello");
    EXPECT_THAT(step.banner, Not(HasSubstr("or wait")));
    EXPECT_EQ(run("srun hello").status, 0);
}

TEST_F(Continuing, HappensAtTheTimeoutEvenWhileSrunIsStopped) {
    StoppedStep step("--debugger-timeout=3s -N2 sleep 600");
    step.srun.signal(SIGSTOP);
    EXPECT_TRUE(eventually([&] { return step.stopped_ranks().empty(); }));
    step.srun.signal(SIGCONT);
}

TEST_F(Continuing, SparesARankThatADebuggerHasUntilThatLetsGo) {
    StoppedStep step("--debugger-timeout=6s -N2 hello");
    Command gdb({"on-node", "n2", "as-user", "user1", "gdb", "-q", "-p", std::to_string(step.table[1].pid)},
                "root");
    gdb.await_out("(gdb)");
    step.srun.await_out("hello from rank 0");
    EXPECT_EQ(step.table[1].status("ShdPnd"), "0000000000000000");
    gdb.type("detach\n");
    step.srun.await_out("hello from rank 1");
    EXPECT_EQ(step.srun.finish().status, 0);
}

TEST_F(Continuing, HappensWhenAHelperDies) {
    StoppedStep step("-N4 hello");
    on_node("n3", fmt::format("kill -KILL {}", helper_on("n3").pid));
    const Outcome outcome = step.srun.finish();
    EXPECT_THAT(outcome.err, HasSubstr("the helper on n3 died; continuing the step"));
    EXPECT_EQ(count_of(outcome.out, "hello"), 4);
}

TEST_F(Continuing, IsNotCausedByOtherSignalsToTheStep) {
    StoppedStep step("--debugger-timeout=1h -N2 sleep 600");
    const Row helper = helper_on("n2");
    output_of("scancel --signal=WINCH " + step.id + "; scancel --signal=USR1 " + step.id);
    EXPECT_TRUE(eventually([&] { return step.table[1].status("ShdPnd").ends_with("200"); }));
    EXPECT_EQ(helper_on("n2").pid, helper.pid);
    EXPECT_EQ(step.stopped_ranks(), "0-1");
}

}  // namespace
}  // namespace debugger_stop::testing
