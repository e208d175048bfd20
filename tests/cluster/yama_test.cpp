// These change the kernel's Yama scope, in the end for good. They run only in a virtual machine.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

class Yama : public Cluster {
protected:
    static void set_scope(int scope) {
        output_of(fmt::format("sysctl kernel.yama.ptrace_scope={}", scope), "root");
    }

    static void expect_refusal(const std::string& command, const std::string& cause) {
        const Outcome outcome = run(command);
        EXPECT_NE(outcome.status, 0) << command;
        EXPECT_THAT(outcome.out + outcome.err, HasSubstr(cause)) << command;
    }

    static void expect_only_control(const std::string& cause) {
        for (const std::string command : {"stacks", "gdb -- -batch", "queues", "deadlock"})
            expect_refusal("sdebug " + command, cause);
        EXPECT_THAT(output_of("sdebug stop"), HasSubstr(": stopped"));
        EXPECT_THAT(output_of("sdebug ranks"), ContainsRegex("stopped .*ticker"));
        EXPECT_THAT(output_of("sdebug continue"), HasSubstr(": continued"));
    }

    static void expect_job_without_reports(const std::string& cause) {
        for (const std::string option : {"--debugger-crash", "--debugger-hang=1m"}) {
            const Outcome outcome = run("srun " + option + " hello");
            EXPECT_EQ(outcome.status, 0) << outcome;
            EXPECT_THAT(outcome.out, HasSubstr("hello from"));
            EXPECT_THAT(outcome.err, HasSubstr(cause)) << option;
        }
    }
};

TEST_F(Yama, Scope1ShutsOutStepsWithNoOptionUnlessTheSiteAdmitsAll) {
    set_scope(1);
    Command plain = start_ticking("srun ticker", 1);
    expect_only_control("ptrace_scope is 1");
    output_of("touch finish");
    plain.finish();

    set_plugstack("optional " + plugin + " attach=all-steps");
    on_node("n1", "restart-slurmd n1");
    const Command admitted = start_ticking("rm finish; srun ticker", 1);
    EXPECT_THAT(output_of("sdebug stacks"), HasSubstr("main (ticker.c"));
}

TEST_F(Yama, Scope1AdmitsAWatchOnlyToWhatSdebugRunHasStarted) {
    set_scope(1);
    Command plain = start_ticking("srun ticker", 1);
    expect_refusal("sdebug watch", "put sdebug run before the program");
    output_of("touch finish");
    plain.finish();

    const Command admitted = start("srun sdebug run --stop brittle segv");
    Command watch = start("sdebug watch --wait");
    watch.await_err("watching");
    output_of("sdebug continue");
    EXPECT_THAT(watch.finish().out, ContainsRegex("failed: SIGSEGV.*brittle.f90"));
}

TEST_F(Yama, Scope1AdmitsDebuggersToWhatAWrapperStarts) {
    set_scope(1);
    const Command srun = start_ticking("srun --debugger-crash sh -c 'ticker; true'", 1);
    EXPECT_THAT(output_of("sdebug stacks"), HasSubstr("main (ticker.c"));
    EXPECT_THAT(output_of("sdebug gdb --program ticker -- -batch -ex backtrace"), HasSubstr("ticker.c"));
}

TEST_F(Yama, Scope1AdmitsDebuggersToAForkedWorkerAndLosesNoSignalOfIts) {
    set_scope(1);
    const Command srun = start_until("srun --debugger-crash awkward workers", "ready", 1);
    EXPECT_THAT(output_of("sdebug gdb --program awkward -- -batch -ex backtrace"), HasSubstr("fork_workers"));
}

TEST_F(Yama, Scope1ReportsAHangBehindAWrapperAndNoneBehindALauncherThatItCannotSeePast) {
    set_scope(1);
    Command working = start_ticking("srun --debugger-hang=1s perl -e 'system(\"ticker\")'", 1);
    Command hung = start("srun --debugger-hang=3s sh -c 'hello wait; true'");
    EXPECT_THAT(hung.await_err("main (hello.c"), HasSubstr("has moved for 3 s"));
    EXPECT_THAT(working.so_far().err, IsEmpty());
}

TEST_F(Yama, Scope2LeavesStoppingAtExecAndNamesItselfForTheRest) {
    set_scope(2);
    const std::string cause = "ptrace_scope is 2";
    StoppedStep step("ticker");
    EXPECT_EQ(step.stopped_ranks(), "0");
    output_of("sdebug continue");
    expect_only_control(cause);
    expect_refusal("sdebug doctor --nodes n1", cause);
    output_of("touch finish");
    EXPECT_EQ(step.srun.finish().status, 0);

    StoppedStep at_exec_instead("--debugger-stop-at=main hello");
    EXPECT_THAT(at_exec_instead.continue_to_end().err, HasSubstr(cause));
    expect_job_without_reports(cause);
}

TEST_F(Yama, Scope3LeavesPlainJobsAndTheirControlAndNamesItselfForTheRest) {
    set_scope(3);
    const std::string cause = "ptrace_scope is 3";
    expect_refusal("srun -N2 --debugger-stop hello", cause);
    expect_job_without_reports(cause);
    const Command plain = start_ticking("srun ticker", 1);
    expect_only_control(cause);
}

}  // namespace
}  // namespace debugger_stop::testing
