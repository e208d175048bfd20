// sdebug run, in a sandbox with no plugin.

#include "tests/cluster/launcher.hpp"

namespace debugger_stop::testing {
namespace {

class Run : public Cluster {
protected:
    static bool come_to_a_stop(int ranks) {
        return eventually([&] {
            return count_of(run("sdebug ranks -f json").out, "\"stopped\"") ==
                   static_cast<std::size_t>(ranks);
        });
    }
};

TEST_F(Run, ThereIsNoPlugin) {
    EXPECT_THAT(run("srun --debugger-stop true").err, HasSubstr("unrecognized option"));
}

TEST_F(Run, TheProgramKeepsItsPidArgumentsStatusSignalsDescriptorsAndEnvironment) {
    write_file("show", R"(#!/bin/bash
[[ $SLURM_TASK_PID == $$ ]] && printf '<%s>' "$@"
grep '^Sig[BI]' /proc/self/status; ls /proc/self/fd; env | grep -v '^SLURM\|^SRUN\|^_=' | sort
exit 7)");
    const std::string program = "./show --stop '' 'a b' -- --help";
    const Outcome alone = run("srun " + program);
    EXPECT_THAT(alone.out, HasSubstr("<--stop><><a b><--><--help>"));
    for (const std::string wrapper : {"sdebug run ", "sdebug run -- "}) {
        const Outcome wrapped = run("srun " + wrapper + program);
        EXPECT_EQ(wrapped.out, alone.out);
        EXPECT_EQ(wrapped.status, 7);
    }
    Command stopped = start("srun sdebug run --stop " + program);
    ASSERT_TRUE(come_to_a_stop(1));
    output_of("sdebug continue");
    EXPECT_EQ(stopped.finish().out, alone.out);
}

TEST_F(Run, ThirtyTwoRanksStopAtTheirFirstInstructionAndAreSteppedToTheBadOne) {
    Command srun = start("srun -N4 -n32 sdebug run --stop heat 17");
    ASSERT_TRUE(come_to_a_stop(32));
    EXPECT_EQ(count_of(output_of("sdebug ranks -f json"), "programs/heat"), 32);
    EXPECT_THAT(output_of("sdebug gdb --ranks 5 --keep-stopped -- -batch -ex 'info symbol $pc'"),
                ContainsRegex("_start in section|ld-linux"));
    ASSERT_TRUE(eventually([] { return run("sdebug ranks --ranks 5 | grep stopped").status != 0; }));
    output_of("sdebug continue --ranks 0-4,6-31 --to heat.c:$(grep -n '// spoil' " + programs +
              "heat.c | cut -d: -f1) --if 'iteration == 3'");
    output_of("sdebug next --ranks 0-4,6-31");
    EXPECT_THAT(run("sdebug print 'g->field[7]'").out, ContainsRegex("rank 17 +nan"));
    output_of("sdebug continue");
    const Outcome outcome = srun.finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(count_of(outcome.err, "sdebug continue"), 1) << outcome;
}

TEST_F(Run, AProgramThatCannotRunIsNamedAndLeavesNothingStopped) {
    const Outcome missing = run("srun sdebug run --stop ./nowhere");
    EXPECT_EQ(missing.status, 127);
    EXPECT_THAT(missing.err, HasSubstr("cannot run ./nowhere: No such file"));
    EXPECT_EQ(run("srun sdebug run --stop /etc/passwd").status, 126);
    for (const std::string arguments : {"", "--stop", "--stpo hello"})
        EXPECT_EQ(run("sdebug run " + arguments).status, 2) << arguments;
    EXPECT_THAT(output_of("sdebug help run"), HasSubstr("--stop"));
}

TEST_F(Run, TheRecorderNamesAMismatchOnMpich) {
    const ScriptedJob job(ScriptedJob::Place::sbatch, "-N4",
                          "srun --mpi=pmi2 sdebug run --mpi stall-mpich mismatch");
    EXPECT_THAT(job.why("^deadlock"), AllOf(ContainsRegex("^deadlock 2\n"), HasSubstr("calls MPI_Bcast")));
}

TEST_F(Run, RanksStopUnderMpirun) {
    for (const std::string& launch :
         {open_mpi_4 + " sdebug run --stop member", mpich + " sdebug run --stop member-mpich"}) {
        const ScriptedJob job(ScriptedJob::Place::sbatch, "-N4 -n4", launch + " hang");
        job.await("stop at exec");
        ASSERT_TRUE(come_to_a_stop(4)) << launch;
        EXPECT_THAT(job.output(), Not(HasSubstr("ready")));
        EXPECT_EQ(job.sdebug("continue").status, 0);
        job.await(" ready", 4);
    }
}

TEST_F(Run, RanksStopUnderTorchrun) {
    if (!is_installed(torchrun)) GTEST_SKIP() << "./dev installs PyTorch only where there is micromamba";
    Command srun = start("srun " + torchrun +
                         " --standalone --nproc-per-node=2 --no-python sdebug run --stop "
                         "/usr/bin/python3 -c 'import os; print(\"rank\" + os.environ[\"RANK\"])'");
    ASSERT_TRUE(come_to_a_stop(2));
    output_of("sdebug continue --ranks 1");
    EXPECT_THAT(srun.await_out("rank1"), Not(HasSubstr("rank0")));
    output_of("sdebug continue --ranks 0");
    EXPECT_EQ(srun.finish().status, 0);
}

TEST_F(Run, TheRecorderReachesIntoAContainer) {
    if (!is_installed(apptainer)) GTEST_SKIP() << "./dev installs Apptainer only where there is micromamba";
    const ScriptedJob job(
        ScriptedJob::Place::sbatch, "-N4",
        "APPTAINER_BIND=/opt/debugger-stop/lib/debugger-stop srun --mpi=pmix sdebug run --mpi " +
            in_container("stall") + " mismatch");
    EXPECT_THAT(job.why("^deadlock"), AllOf(ContainsRegex("^deadlock 2\n"), HasSubstr("calls MPI_Bcast")));
}

using UsersInstallation = Cluster;

TEST_F(UsersInstallation, DoctorFindsNoFaultAndSaysWhatThePluginWouldAdd) {
    EXPECT_EQ(output_of("type -P sdebug"), "/home/user1/.local/bin/sdebug");
    EXPECT_THAT(output_of("sdebug doctor --nodes 'n[1-4]'"),
                AllOf(ContainsRegex("note +plugin .*would add"), Not(HasSubstr("fault"))));
}

}  // namespace

}  // namespace debugger_stop::testing
