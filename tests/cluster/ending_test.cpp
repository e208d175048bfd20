// A step whose ranks are stopped ends as readily as any other.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

class Ending : public Cluster {
protected:
    static void expect_prompt_end(StoppedStep& step) {
        // Slurm would take KillWait, 30 s, to end a rank that did not react.
        const Outcome outcome = step.srun.finish(20s);
        EXPECT_NE(outcome.status, 0);
        EXPECT_THAT(outcome.err, Not(HasSubstr("error: debugger-stop")));
        EXPECT_TRUE(empties());
    }
};

TEST_F(Ending, BySigtermToSrun) {
    StoppedStep step("-N4 -n8 sleep 600");
    step.srun.signal(SIGTERM);
    expect_prompt_end(step);
}

TEST_F(Ending, ByCtrlCTwice) {
    StoppedStep step("-N4 -n8 sleep 600");
    step.srun.signal(SIGINT);
    step.srun.await_err("interrupt");
    step.srun.signal(SIGINT);
    expect_prompt_end(step);
}

TEST_F(Ending, ByCancellingTheJob) {
    StoppedStep step("-N4 -n8 sleep 600");
    output_of("scancel " + step.id.substr(0, step.id.find('.')));
    expect_prompt_end(step);
}

TEST_F(Ending, ByCancellingTheStep) {
    StoppedStep step("-N4 -n8 sleep 600");
    output_of("scancel " + step.id);
    expect_prompt_end(step);
}

TEST_F(Ending, ByCancellingEvenIfTheUserHasStoppedAHelper) {
    StoppedStep step("-N2 sleep 600");
    on_node("n2", fmt::format("kill -STOP {}; kill -KILL {}", helper_on("n2").pid, step.table[1].pid));
    step.srun.await_err("task 1: Killed", 20s);
    output_of("scancel " + step.id);
    step.srun.finish(20s);
    EXPECT_TRUE(empties());
}

TEST_F(Ending, ByKillingSrun) {
    StoppedStep step("-N4 -n8 sleep 600");
    step.srun.signal(SIGKILL);
    EXPECT_TRUE(empties());
}

TEST_F(Ending, NoRankStaysStoppedIfEvenSrunsShepherdIsKilled) {
    StoppedStep step("-N4 -n8 sleep 600");
    output_of(fmt::format("pkill -KILL --parent {0}; kill -KILL {0}", step.srun.pid()));
    EXPECT_TRUE(eventually([&] { return step.stopped_ranks().empty(); }));
}

using OutsideTheStep = Cluster;

// With proctrack/pgid or cgroup, Slurm neither signals nor kills the helper.
TEST_F(OutsideTheStep, AHelperThatItsUserStopsCannotHoldUpTheNode) {
    output_of("sed -i s/linuxproc/pgid/ /etc/slurm/slurm.conf", "root");
    on_node(
        "n2",
        "pkill -x slurmd; while pgrep -x slurmd; do sleep 0.1; done; slurmd -N n2 </dev/null &>/dev/null");
    write_file("prolog", "#!/bin/bash\nsleep 0.5; pkill -STOP -f ^debugger-stop-helper\n");
    const Outcome outcome = start("srun -w n2 --debugger-stop --task-prolog=$PWD/prolog hello").finish(40s);
    EXPECT_THAT(outcome.err, HasSubstr("on n2 the helper has stopped answering"));
    EXPECT_TRUE(empties());
}

using TimeLimit = Ending;

TEST_F(TimeLimit, EndsAStoppedStep) {
    StoppedStep step("--time=1 -N4 -n8 sleep 600");
    output_of("scontrol update EndTime=now+1 JobId=" + step.id.substr(0, step.id.find('.')), "root");
    step.srun.await_err("DUE TO TIME LIMIT", 120s);
    expect_prompt_end(step);
}

}  // namespace
}  // namespace debugger_stop::testing
