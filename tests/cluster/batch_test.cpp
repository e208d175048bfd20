// The options on sbatch and salloc, and the coordinator that serves an mpirun.

#include "tests/cluster/launcher.hpp"

namespace debugger_stop::testing {
namespace {

using Place = ScriptedJob::Place;
using BatchOptions = Cluster;
using Coordinator = Cluster;

TEST_F(BatchOptions, CoverTheScriptsSrunsButNotItsOwnCommands) {
    for (const Place place : {Place::sbatch, Place::salloc}) {
        const ScriptedJob job(place, "-N2 --debugger-stop --debugger-timeout=0.2s",
                              "hello; wait; srun hello; SLURM_DEBUGGER_STOP=0 srun hello; echo done");
        const std::string output = job.await("done");
        EXPECT_EQ(count_of(output, "hello from"), 5) << output;
        EXPECT_EQ(count_of(output, "stopped at"), 1) << output;
        EXPECT_THAT(output, AllOf(HasSubstr("2 ranks of step " + job.id + ".0 stopped at exec"),
                                  Not(HasSubstr("error"))));
    }
}

TEST_F(BatchOptions, ReachAJobThatExportsNothing) {
    const ScriptedJob job(Place::sbatch, "--export=NIL --debugger-crash",
                          "/usr/bin/srun " + programs + "brittle");
    job.await("rank 0 of step " + job.id + ".0 on n1 failed");
}

TEST_F(BatchOptions, AreCheckedBeforeTheJobIsSubmitted) {
    for (const std::string command :
         {"sbatch --debugger-hang=soon --wrap true", "salloc --debugger-hang=soon true"}) {
        const Outcome outcome = run(command);
        EXPECT_NE(outcome.status, 0);
        EXPECT_THAT(outcome.err, HasSubstr("--debugger-hang: 'soon'"));
    }
    EXPECT_EQ(output_of("squeue --noheader"), "");
}

TEST_F(BatchOptions, LeaveTheScriptAsItIs) {
    write_file("job",
               "#!/bin/bash\ngrep '^Sig[BI]' /proc/self/status; ls /proc/self/fd; pgrep -cP $$; setuid-root; "
               "strace -o /dev/null true; exit 7\n");
    EXPECT_EQ(run("sbatch --wait -o plain.out job").status, 7);
    EXPECT_EQ(run("sbatch --wait -o watched.out --debugger-crash --debugger-hang=1s job").status, 7);
    EXPECT_EQ(output_of("cat watched.out"), output_of("cat plain.out"));
}

TEST_F(Coordinator, StartsForAnMpirunWhoseScriptExportsTheVariables) {
    const ScriptedJob job(Place::sbatch, "-N2 --ntasks-per-node=2",
                          "export SLURM_DEBUGGER_CRASH=1\n" + open_mpi_4 + " member 0");
    EXPECT_THAT(job.await("odd out"), HasSubstr("rank 0 of step " + job.id + ".0 on n1 failed: SIGABRT"));
}

TEST_F(Coordinator, ServesEachMpirunOfAScript) {
    const ScriptedJob job(
        Place::sbatch, "-N2 --ntasks-per-node=2 --debugger-crash --debugger-stop --debugger-timeout=0.2s",
        fmt::format("{0} member 1; {0} --host n1:2 -n 2 hello; {0} member 3; echo done", open_mpi_4));
    EXPECT_THAT(
        job.await("\ndone"),
        ContainsRegex("4 ranks of step [0-9]+.0 stopped(.*\n)*.*rank 1 of step [0-9]+.0 on n2 failed(.*\n)*"
                      ".*2 ranks of step [0-9]+.batch stopped(.*\n)*.*rank 3 of step [0-9]+.1 on n2 failed"));
}

TEST_F(Coordinator, SaysWhichRanksItCannotFind) {
    cover("n2", helper_program, "/bin/false");
    const ScriptedJob job(Place::sbatch, "-N2 --debugger-crash", open_mpi_4 + " ticker");
    job.await("rank 1 of step " + job.id + ".batch cannot be found");
    output_of("touch finish");
    job.await("finished", 2);
}

TEST_F(Coordinator, SaysThatAChosenRankDoesNotExist) {
    const ScriptedJob job(Place::sbatch, "-N2 --debugger-stop --debugger-ranks=1,9", open_mpi_4 + " ticker");
    EXPECT_THAT(job.await("continue:"), AllOf(HasSubstr("has no rank 9"), HasSubstr("1 rank (1) of step")));
}

TEST_F(Coordinator, ItsDeathOrAHelpersLeavesNoRankStopped) {
    for (const auto& [node, victim] : {std::pair("n1", "coordinator"), {"n1", "helper"}, {"n2", "helper"}}) {
        const ScriptedJob job(Place::sbatch, "-N2 --debugger-stop --debugger-crash",
                              open_mpi_4 + " ticker; echo status $?");
        job.await("continue:");
        on_node(node, fmt::format("pkill -KILL -f '^[^ ]*debugger-stop-{}'", victim));
        job.await("ticking", 2);
        output_of("touch finish");
        job.await("status 0");
    }
}

TEST_F(Coordinator, LammpsGivesTheSameResultAndItsStacks) {
    const auto result = [&](const std::string& options) {
        const ScriptedJob job(
            Place::sbatch, "-N2 " + options,
            fmt::format("{} lmp -var steps 50 -log none -in {}melt.lammps; echo done", open_mpi_4, programs));
        if (!options.empty()) {
            job.await("2 ranks of step " + job.id + ".0 stopped at PairLJCut::compute");
            EXPECT_THAT(job.sdebug("stacks").out,
                        ContainsRegex("2 ranks: 0-1 on n\\[1-2\\](.*\n)*.*PairLJCut::compute"));
            job.sdebug("continue");
        }
        return captured(job.await("\ndone"), "\n( +[0-9][^\n]*)\nLoop time");
    };
    EXPECT_EQ(result("--debugger-crash --debugger-stop-at=PairLJCut::compute"), result(""));
}

}  // namespace
}  // namespace debugger_stop::testing
