// What cannot be done fails early, with one message, and leaves nothing behind.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

class Refusing : public Cluster {
protected:
    static void expect_failure(const Outcome& outcome, const std::string& message) {
        EXPECT_NE(outcome.status, 0) << outcome;
        EXPECT_THAT(outcome.err, HasSubstr(message));
        EXPECT_EQ(count_of(outcome.err, "debugger-stop: "), 1) << outcome;
        EXPECT_TRUE(empties());
    }

    static void expect_failure_before_allocation(const std::string& command, const std::string& message) {
        const auto jobs = [] { return output_of("squeue --noheader --states=all | wc -l"); };
        const std::string before = jobs();
        expect_failure(run(command), message);
        EXPECT_EQ(jobs(), before);
    }

    /// "Within seconds": well before any of Slurm's own limits.
    void expect_launch_failure(const std::string& arguments, const std::string& message) {
        for (const std::string mode : {"optional ", "required "}) {
            set_plugstack(mode + plugin);
            expect_failure(start("srun --debugger-stop " + arguments).finish(25s), message);
        }
    }
};

TEST_F(Refusing, ABadList) {
    expect_failure_before_allocation("srun --debugger-stop --debugger-ranks=1-x hello",
                                     "--debugger-ranks: '1-x' is not a rank");
}

TEST_F(Refusing, ABadTime) {
    expect_failure_before_allocation("srun --debugger-stop --debugger-timeout=soon hello",
                                     "--debugger-timeout: 'soon' is not a time");
    expect_failure_before_allocation("SLURM_DEBUGGER_TIMEOUT=soon srun --debugger-stop hello",
                                     "SLURM_DEBUGGER_TIMEOUT: 'soon'");
}

TEST_F(Refusing, AnUnwritableFile) {
    expect_failure_before_allocation("srun --debugger-proctable=/etc/t-%j.json hello", "Permission denied");
    expect_failure_before_allocation("srun --debugger-proctable=nowhere/t.json hello",
                                     "No such file or directory");
    expect_failure_before_allocation("srun --debugger-proctable=/tmp hello", "not a regular file");
}

TEST_F(Refusing, RanksOrATimeoutWithNothingThatStops) {
    expect_failure_before_allocation("srun --debugger-ranks=1 hello", "--debugger-ranks: nothing is stopped");
    expect_failure_before_allocation("srun --debugger-timeout=1 hello",
                                     "--debugger-timeout: nothing is stopped");
    EXPECT_EQ(run("SLURM_DEBUGGER_TIMEOUT=1 srun hello").status, 0);
}

TEST_F(Refusing, ARankBeyondTheStepBeforeLaunch) {
    expect_failure(run("srun -n4 --debugger-stop --debugger-ranks=2-5 touch launched"),
                   "the step has no ranks 4-5; it has ranks 0-3");
    EXPECT_NE(run("test -e launched").status, 0);
}

TEST_F(Refusing, AfterTheStepExistsFreesItsProcessors) {
    for (const std::string options :
         {"--debugger-stop --debugger-ranks=0-4", "--debugger-stop --debugger-proctable=no-%j/t.json",
          "--debugger-proctable=no-%j/t.json"}) {
        write_file("job",
                   "#!/bin/bash\nsrun " + options + " touch launched || echo refused\nsrun echo next\n");
        const std::string output = output_of("sbatch --wait -n4 -o job.out job >/dev/null; cat job.out");
        EXPECT_THAT(output,
                    ContainsRegex("debugger-stop: [^\n]*--debugger-.*refused.*next\nnext\nnext\nnext$"));
        EXPECT_NE(run("test -e launched").status, 0);
    }
}

TEST_F(Refusing, AHeterogeneousStepWhoseOptionsDoNotAddUpFreesItsProcessors) {
    const Outcome outcome = run(
        "salloc -N1 : -N1 bash -c 'srun --debugger-ranks=1 touch launched : touch launched || echo refused; "
        "srun echo next : echo next'");
    EXPECT_THAT(outcome.err, HasSubstr("--debugger-ranks: nothing is stopped"));
    EXPECT_EQ(outcome.out, "refused\nnext\nnext\n") << outcome;
    EXPECT_NE(run("test -e launched").status, 0);
}

TEST_F(Refusing, AFullDiskEndsOnlyAStepThatHasNotStarted) {
    output_of(
        "mkdir /opt/full; mount -t tmpfs -o size=4k,mode=777 tmpfs /opt/full; head -c 4096 /dev/zero "
        ">/opt/full/filler",
        "root");
    afterwards("login", "umount /opt/full; rmdir /opt/full");
    const Outcome outcome = run("srun -N2 --debugger-proctable=/opt/full/t.json bash -c 'sleep 1; hello'");
    EXPECT_THAT(outcome.err, HasSubstr("No space left on device"));
    EXPECT_EQ(count_of(outcome.out, "hello"), 2);
    EXPECT_EQ(outcome.status, 0);
    expect_failure(run("srun --debugger-stop --debugger-proctable=/opt/full/t.json hello"),
                   "No space left on device");
}

TEST_F(Refusing, AMissingProgramAsSlurmDoes) {
    const Outcome outcome = start("srun -N4 --debugger-stop no-such-program").finish(20s);
    EXPECT_EQ(outcome.status, run("srun -N4 no-such-program").status);
    EXPECT_THAT(outcome.err,
                AllOf(HasSubstr("no-such-program: No such file"), Not(HasSubstr("debugger-stop"))));
}

TEST_F(Refusing, AProgramThatOnlySomeRanksLack) {
    write_file("programs.conf", "0-2 hello\n3 no-such-program\n");
    expect_launch_failure("-N4 --multi-prog programs.conf", "rank 3 on n4 ended before starting the program");
}

TEST_F(Refusing, AMissingHelper) {
    cover("n2", helper_program, "/dev/null");
    cover("n3", helper_program, "/dev/null");
    expect_launch_failure("-N4 -n8 hello", "on n[2-3] the plugin or its helper did not start");
    EXPECT_THAT(on_node("n2", "cat /opt/sandbox/log/n2"),
                HasSubstr("debugger-stop-helper: Permission denied"));
}

TEST_F(Refusing, AHelperThatNeverAnswersSlurmstepd) {
    write_file("/opt/frozen", "#!/bin/sh\nkill -STOP $$\n", "root");
    cover("n2", helper_program, "/opt/frozen");
    const Outcome outcome = start("srun --debugger-stop -w n2 -n2 hello").finish(25s);
    expect_failure(outcome, "on n2 the plugin or its helper did not start");
    EXPECT_EQ(outcome.out, "");
}

TEST_F(Refusing, AHelperThatItsUserKills) {
    write_file("prolog",
               "#!/bin/bash\n[[ $SLURMD_NODENAME != n2 ]] || { sleep 0.5; pkill -KILL -f "
               "^debugger-stop-helper; }\n");
    expect_launch_failure("-N4 --task-prolog=$PWD/prolog hello", "on n2 the helper died");
}

TEST_F(Refusing, AHelperThatItsUserStops) {
    write_file("prolog",
               "#!/bin/bash\n[[ $SLURMD_NODENAME != n2 ]] || { sleep 0.5; pkill -STOP -f "
               "^debugger-stop-helper; }\n");
    expect_launch_failure("-N4 --task-prolog=$PWD/prolog hello", "on n2 the helper has stopped answering");
}

TEST_F(Refusing, ANodeWithoutThePlugin) {
    on_node("n3", "cp -r /etc/slurm /tmp/plain && rm /tmp/plain/plugstack.conf");
    cover("n3", "/etc/slurm", "/tmp/plain");
    expect_launch_failure("-N4 sleep 600", "on n3 the plugin or its helper did not start");
    expect_launch_failure("-w n3 true", "on n3 the plugin or its helper did not start");
}

TEST_F(Refusing, AnSrunThatANodeCannotReach) {
    afterwards("n4", "nft delete table inet site");
    on_node("n4",
            "nft 'add table inet site; add chain inet site out { type filter hook output priority 0; };"
            "add rule inet site out meta skuid 1001 drop'");
    expect_launch_failure("-N4 sleep 600",
                          "on n4 the plugin or its helper did not start, or cannot reach login port");
}

}  // namespace
}  // namespace debugger_stop::testing
