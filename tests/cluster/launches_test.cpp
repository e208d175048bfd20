// How sdebug finds a launcher's ranks, and what it says where it cannot.

#include "tests/cluster/launcher.hpp"

namespace debugger_stop::testing {
namespace {

using Place = ScriptedJob::Place;
using Launches = Cluster;
using Containers = Cluster;

std::string listed(const std::string& arguments, const std::string& fields) {
    return jq(run("sdebug ranks -f json " + arguments).out,
              fmt::format(R"([.ranks[] | {}] | join(" "))", fields));
}

TEST_F(Launches, AJobOrAnyOfItsStepsMeansTheWholeLaunch) {
    const ScriptedJob job(Place::sbatch, "-N3 --ntasks-per-node=2", open_mpi_4 + " ticker");
    job.await("ticking", 6);
    for (const std::string& name : {std::string(), job.id, job.id + ".0", job.id + ".batch",
                                    "-j " + job.id + " --ranks all --program ticker"})
        EXPECT_EQ(listed(name, ".node"), "n1 n2 n3 n1 n2 n3") << name;
    EXPECT_THAT(job.sdebug("ranks", "--ranks 6").err, HasSubstr(".0 has no rank 6; it has ranks 0-5"));

    const auto [daemon, mpirun] =
        has_open_mpi_4() ? std::pair("orted", "orterun") : std::pair("prted", "prte");
    EXPECT_EQ(listed(fmt::format("--program {}", daemon), ".node, .executable"),
              fmt::format("n2 /usr/bin/{0} n3 /usr/bin/{0}", daemon));
    EXPECT_EQ(listed(fmt::format("--program {}", mpirun), ".node, .executable"),
              fmt::format("n1 /usr/bin/{}", mpirun));

    output_of("sdebug stop --ranks 0,4");
    EXPECT_EQ(listed("", ".state"), "stopped running running running stopped running");
}

TEST_F(Launches, OneSideStepServesACommand) {
    const ScriptedJob job(Place::sbatch, "-N2 --ntasks-per-node=2", open_mpi_4 + " ticker");
    job.await("ticking", 4);
    const auto next_step = [&] {
        return std::stoi(output_of("srun --overlap -N1 -n1 --jobid " + job.id + " printenv SLURM_STEP_ID"));
    };
    const int before = next_step();
    output_of("sdebug stacks --ranks 1 && sdebug gdb --ranks 2 -- -batch");
    EXPECT_EQ(next_step() - before, 3);
}

TEST_F(Launches, TwoMpirunsAreListedUnderNamesThatStepAccepts) {
    for (const std::string& mpirun : {open_mpi_4 + " --host n1:3", open_mpi_4, std::string("mpirun.mpich")}) {
        const ScriptedJob job(
            Place::sbatch, "-N2 --ntasks-per-node=3",
            fmt::format("export SLURM_OVERLAP=1; {0} -n 2 ticker & {0} -n 3 stray retitle", mpirun));
        job.await("ticking", 2);
        job.await("ready", 3);
        const Outcome open = job.sdebug("ranks");
        EXPECT_EQ(open.status, 1);
        EXPECT_EQ(listed(captured(open.err, "\n +([^ ]+) +2 ranks +ticker"), ".rank"), "0 1") << open;
        const std::string name = captured(open.err, "\n +([^ ]+) +3 ranks +stray");
        EXPECT_EQ(listed(name, ".rank"), "0 1 2") << open;

        output_of("sdebug stop --ranks 1 " + name);
        EXPECT_EQ(jq(job.sdebug("ranks", "-f json").out, ".step"), name);
    }
}

TEST_F(Launches, RanksThatCannotBeFoundAreNeverGuessed) {
    if (!has_open_mpi_4()) GTEST_SKIP() << "Open MPI 5.0.7's mpirun crashes on this command line";
    const std::string script = open_mpi_4 + " -n 1 ticker : -n 1 ticker wipe : -n 2 env PMIX_RANK=2 ticker";
    {
        const ScriptedJob job(Place::sbatch, "-N2 --ntasks-per-node=2", script);
        job.await("ticking", 4);
        const Outcome outcome = job.sdebug("ranks", "-f json");
        EXPECT_EQ(outcome.status, 3);
        EXPECT_EQ(jq(outcome.out, "[.ranks[].rank, .missing[].ranks]"), R"([0,"1,3","2"])");
        EXPECT_THAT(outcome.err,
                    AllOf(HasSubstr("rank 2: several processes claim that number"),
                          ContainsRegex("ranks 1,3: no process has that number.*: pid [0-9]+ on n")));
    }
    // A helper has seen each start.
    const ScriptedJob job(Place::sbatch, "-N2 --ntasks-per-node=2 --debugger-crash", script);
    job.await("ticking", 4);
    EXPECT_EQ(listed("", ".rank"), "0 1 2 3");
}

TEST_F(Launches, ASilentNodeCostsOnlyItsRanks) {
    const ScriptedJob job(Place::sbatch, "-N3 --ntasks-per-node=1", open_mpi_4 + " ticker");
    job.await("ticking", 3);
    on_node("n3", "pkill -STOP -x slurmd");
    const Outcome outcome = job.sdebug("ranks", "-f json --timeout 5");
    on_node("n3", "pkill -CONT -x slurmd");
    EXPECT_EQ(jq(outcome.out, "[.ranks[].rank, .missing[].ranks]"), R"([0,1,"2"])") << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("rank 2: n3 "));
}

TEST_F(Launches, AChildKeepsItsLabelWhenASiblingExits) {
    const ScriptedJob job(Place::sbatch, "-N1 -n2", open_mpi_4 + " bash -c 'stray retitle & ticker & wait'");
    job.await("ticking", 2);
    const auto label = [&] {
        return jq(job.sdebug("stacks", "-f json --ranks 1").out,
                  R"(.tree[] | select(.function == "[ticker]").workers)");
    };
    const std::string before = label();
    job.await("ready", 2);
    on_node("n1", "pkill -x stray");
    EXPECT_EQ(label(), before);
    EXPECT_EQ(listed("--ranks " + before, ".rank, .executable"), "1 " + programs + "ticker");
}

TEST_F(Launches, TorchrunIsFoundBehindAWrapperAndAfterARestart) {
    if (!is_installed(torchrun)) GTEST_SKIP() << "./dev installs PyTorch only where there is micromamba";
    write_file("rank",
               "#!/bin/bash\n[[ $RANK$TORCHELASTIC_RESTART_COUNT != 20 ]] || exec brittle\nexec ticker\n");
    write_file(
        "wrapper",
        fmt::format(
            "#!/bin/bash\n{} --standalone --nproc-per-node 3 --max-restarts 1 --no-python ./rank\nexit\n",
            torchrun));
    Command srun = start("srun --debugger-crash --debugger-proctable=t.json ./wrapper");
    EXPECT_THAT(srun.await_err("failed: "), ContainsRegex("rank 2 of step [0-9.]+ on n1 failed"));
    EXPECT_TRUE(eventually([] { return count_of(listed("", ".executable"), "ticker") == 3; }));
    EXPECT_TRUE(eventually(
        [] { return jq(output_of("cat t.json"), R"([.ranks[].pid] | join(" "))") == listed("", ".pid"); }));
    EXPECT_EQ(listed("--ranks 0", ".rank"), "0");
    output_of("touch finish");
    const Outcome outcome = srun.finish();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(count_of(outcome.err, " failed: "), 1) << outcome;
}

/// Nothing in it is on the host under the same path, and its library is behind an absolute link.
void make_image() {
    output_of(fmt::format(
        R"(rm -rf image; mkdir -p image/{{app,dev,etc,home,proc,sys,tmp,store,.singularity.d/env}}; cd image
        cp {}ticker /bin/true app; cp -L --parents /lib64/ld-linux* .; cp -L /lib/*/libc.so.6 store/c
        mkdir -p lib; ln -s /store/c lib/libc.so.6; echo '/app/true' >.singularity.d/env/90-environment.sh)",
        programs));
}

TEST_F(Containers, GdbGetsTheLibrariesFromInsideTheNamespaces) {
    if (!is_installed(apptainer)) GTEST_SKIP() << "./dev installs Apptainer only where there is micromamba";
    make_image();
    for (const std::string namespaces : {"", "--pid"}) {
        StoppedStep step(fmt::format("-N2 {} --silent exec {} image /app/ticker", apptainer, namespaces));
        EXPECT_EQ(step.table[1].executable, "/app/ticker");
        const Outcome gdb =
            run("sdebug gdb --ranks 1 -- -batch -ex 'break tick' -ex continue -ex 'break usleep' -ex "
                "continue -ex backtrace");
        EXPECT_THAT(gdb.out, ContainsRegex("#0 [^\n]*usleep[^\n]*\n#1 [^\n]* tick ")) << gdb;
        EXPECT_THAT(output_of("sdebug stacks"),
                    AllOf(HasSubstr("2 ranks: 0-1"), HasSubstr("ticker.c"), Not(HasSubstr("starter"))));
        EXPECT_EQ(listed("--program starter", ".rank"), "0 1");
        output_of("touch finish");
        EXPECT_EQ(step.srun.finish().status, 0);
        output_of("rm finish");
    }
}

TEST_F(Containers, MayBeTheRanksOfAnMpirun) {
    if (!is_installed(apptainer)) GTEST_SKIP() << "./dev installs Apptainer only where there is micromamba";
    make_image();
    const ScriptedJob job(Place::sbatch, "-N2 --debugger-stop-at=tick",
                          fmt::format("{} {} --silent exec image /app/ticker", open_mpi_4, apptainer));
    EXPECT_THAT(job.await("continue:"), HasSubstr("2 ranks of step " + job.id + ".0 stopped at tick"));
    EXPECT_EQ(listed("", ".executable, .state"), "/app/ticker stopped /app/ticker stopped");
}

TEST_F(Containers, ARankWhoseMainThreadHasExitedCanBeDebugged) {
    for (const std::string options : {"", "--debugger-crash"}) {
        Command srun = start_until("srun " + options + " stray leave", "ready", 1);
        ASSERT_TRUE(eventually([] { return run("pgrep --runstates Z -x stray").status == 0; }));
        EXPECT_EQ(listed("", ".executable, .state"), programs + "stray running");
        const Outcome gdb = run("sdebug gdb -- -batch -ex backtrace");
        EXPECT_THAT(gdb.out, HasSubstr(" in stay ")) << gdb;
        EXPECT_EQ(gdb.status, 0) << gdb;
        EXPECT_TRUE(eventually([] { return listed("", ".state") == "running"; }));
        output_of("touch finish");  // proctrack/linuxproc would take it for dead, and never kill it.
        EXPECT_EQ(srun.finish().status, 0);
        output_of("rm finish");
    }
}

}  // namespace
}  // namespace debugger_stop::testing
