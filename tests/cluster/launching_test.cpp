// Every way of launching a step ends with its ranks stopped and its table right.

#include "debugger_stop/os/file.hpp"
#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

class Launching : public Cluster {
protected:
    /// The table must agree with what each process itself knows of its rank and its program.
    static void expect_true_table(const StoppedStep& step) {
        EXPECT_EQ(step.stopped_ranks(), RankSet::first(step.table.size()).to_string());
        for (Rank rank = 0; rank < step.table.size(); ++rank) {
            const Row& row = step.table[rank];
            EXPECT_EQ(
                on_node(row.node,
                        fmt::format("cd /proc/{}; readlink exe; grep -z ^SLURM_PROCID= environ | tr -d '\\0'",
                                    row.pid)),
                fmt::format("{}\nSLURM_PROCID={}", row.executable, rank));
        }
    }

    static void expect_stop_and_hello(StoppedStep step, std::size_t ranks) {
        ASSERT_EQ(step.table.size(), ranks);
        expect_true_table(step);
        EXPECT_EQ(step.srun.so_far().out, "");
        const Outcome outcome = step.continue_to_end();
        EXPECT_EQ(outcome.status, 0) << outcome;
        EXPECT_EQ(count_of(outcome.out, "hello from rank"), ranks);
    }
};

TEST_F(Launching, StopsOpenMpiOnFourNodesAndSaysSoInThreeLines) {
    StoppedStep step("--mpi=pmix -N4 -n32 ring");
    EXPECT_THAT(step.banner, HasSubstr("srun: debugger-stop: 32 ranks of step " + step.id +
                                       " stopped at exec on n[1-4]\n"));
    EXPECT_THAT(step.banner,
                HasSubstr(fmt::format("attach a debugger to srun: pid {} on login", step.srun.pid())));
    EXPECT_EQ(count_of(step.banner, "debugger-stop:"), 3);
    expect_true_table(step);
    EXPECT_EQ(step.continue_to_end().out, "32 ranks finished with sum 528\n");
}

TEST_F(Launching, StopsMpich) {
    StoppedStep step("--mpi=pmi2 -N4 -n8 ring-mpich");
    expect_true_table(step);
    EXPECT_EQ(step.continue_to_end().out, "8 ranks finished with sum 36\n");
}

TEST_F(Launching, StopsAStaticProgramAtItsFirstInstruction) {
    StoppedStep step("-N2 -n2 hello-static");
    const std::string entry =
        captured(output_of("eu-readelf -h " + programs + "hello-static"), "Entry point address: *(0x.*)");
    EXPECT_EQ(on_node("n2", fmt::format("awk '{{print $NF}}' /proc/{}/syscall", step.table[1].pid)), entry);
    expect_stop_and_hello(std::move(step), 2);
}

TEST_F(Launching, StopsAPieProgramNamedByARelativePath) {
    StoppedStep step("-N4 -n4 ../../opt/sandbox/programs/hello");
    EXPECT_EQ(step.table[3].executable, programs + "hello");
    expect_stop_and_hello(std::move(step), 4);
}

TEST_F(Launching, StopsAScriptInItsInterpreter) {
    write_file("script", "#!/bin/bash\nexec hello\n");
    StoppedStep step("-N2 -n2 ./script");
    EXPECT_EQ(step.table[0].executable, "/usr/bin/bash");
    expect_stop_and_hello(std::move(step), 2);
}

TEST_F(Launching, StopsEachProgramOfMultiProg) {
    write_file("programs.conf", "0,3 hello\n1-2 hello-static\n");
    StoppedStep step("-N2 -n4 --multi-prog programs.conf");
    EXPECT_EQ(step.table[2].executable, programs + "hello-static");
    expect_stop_and_hello(std::move(step), 4);
}

TEST_F(Launching, CoversAllComponentsOfAHeterogeneousJob) {
    expect_stop_and_hello(StoppedStep("-N2 -n3 hello : -N2 -n4 hello-static"), 7);
}

TEST_F(Launching, CoversAllComponentsOfAHeterogeneousStepInOneAllocation) {
    expect_stop_and_hello(
        StoppedStep("-N1 -n3 hello : -N2 -n4 hello-static", "user1", "salloc -N3 --exclusive"), 7);
}

TEST_F(Launching, TakesOptionsFromAnyComponent) {
    const Outcome outcome =
        run("srun --debugger-ranks=0,2 -n2 hello : --debugger-stop --debugger-timeout=0.2s -n2 hello");
    EXPECT_THAT(outcome.err, HasSubstr("2 ranks (0,2) of step"));
    EXPECT_EQ(count_of(outcome.out, "hello"), 4) << outcome;
}

TEST_F(Launching, FollowsACyclicDistribution) {
    StoppedStep step("-N4 -n8 --ntasks-per-node=2 --distribution=cyclic hello");
    EXPECT_EQ(step.table[5].node, "n2");
    expect_stop_and_hello(std::move(step), 8);
}

TEST_F(Launching, NamesANodeByItsNodeNameAndNotItsHostName) {
    ASSERT_EQ(on_node("n4", "hostname"), "rack4");
    StoppedStep step("-w n4 hello");
    EXPECT_EQ(step.table[0].node, "n4");
    expect_stop_and_hello(std::move(step), 1);
}

TEST_F(Launching, StopsOnAPseudoTerminal) {
    Command terminal = start("script -qec 'srun --pty --debugger-stop tty' /dev/null");
    const std::string id = captured(terminal.await_out("continue:"), "1 rank of step ([0-9.]+) stopped");
    EXPECT_THAT(terminal.so_far().out, Not(HasSubstr("/dev/pts/")));
    output_of("scancel --signal=CONT " + id);
    terminal.await_out("/dev/pts/");
    EXPECT_EQ(terminal.finish().status, 0);
}

TEST_F(Launching, StopsWithNoEnvironmentExported) {
    expect_stop_and_hello(StoppedStep("--export=NONE -N2 -n2 " + programs + "hello"), 2);
}

TEST_F(Launching, WaitsForASlowTaskProlog) {
    write_file("slow", "#!/bin/bash\nif ((SLURM_PROCID == 3)); then sleep 8; touch prolog-done; fi\n");
    StoppedStep step("--task-prolog=$PWD/slow -N2 -n4 hello");
    EXPECT_EQ(run("test -e prolog-done").status, 0);
    expect_stop_and_hello(std::move(step), 4);
}

TEST_F(Launching, StopsInsideSalloc) {
    expect_stop_and_hello(StoppedStep("-n4 hello", "user1", "salloc -N4"), 4);
}

TEST_F(Launching, StopsEachStepOfABatchScriptThatSetsTheVariables) {
    write_file("job",
               "#!/bin/bash\nexport SLURM_DEBUGGER_STOP=1 SLURM_DEBUGGER_TIMEOUT=0.2s\nsrun "
               "hello\nSLURM_DEBUGGER_RANKS=1 srun hello\n"
               "SLURM_DEBUGGER_STOP=0 srun hello\n");
    const std::string log = output_of("sbatch --wait -N2 -o job.out job >/dev/null && cat job.out");
    EXPECT_THAT(log, AllOf(ContainsRegex("2 ranks of step [0-9]+.0 stopped"),
                           ContainsRegex("1 rank \\(1\\) of step [0-9]+.1 stopped")));
    EXPECT_EQ(count_of(log, "stopped at exec"), 2);
    EXPECT_EQ(count_of(log, "hello from"), 6);
}

TEST_F(Launching, LeavesANestedSrunAlone) {
    StoppedStep step("srun --overlap hello", "user1", "SLURM_DEBUGGER_STOP=1");
    const Outcome outcome = step.continue_to_end();
    EXPECT_THAT(outcome.out, HasSubstr("hello"));
    EXPECT_EQ(count_of(outcome.err, "stopped at exec"), 1);
}

TEST_F(Launching, KeepsTwoUsersStepsOnOneNodeApart) {
    StoppedStep first("-w n2 -n3 hello", "user1");
    StoppedStep second("-w n2 -n2 hello", "user2");
    EXPECT_EQ(count_of(first.continue_to_end().out, "euid 1001"), 3);
    EXPECT_EQ(second.stopped_ranks(), "0-1");
    EXPECT_EQ(count_of(second.continue_to_end().out, "euid 1002"), 2);
}

TEST_F(Launching, StopsAFullNodeAgainAndAgain) {
    for (int round = 0; round < (wants_every_case() ? 20 : 4); ++round) {
        StoppedStep step("-N1 -n256 hello-static");
        ASSERT_EQ(step.stopped_ranks(), "0-255");
        ASSERT_THAT(step.banner, HasSubstr("256 ranks of step"));
        ASSERT_EQ(count_of(step.continue_to_end().out, "hello"), 256);
    }
}

TEST_F(Launching, StaysWithinSrunPortRange) {
    afterwards("login", "nft delete table inet site");
    output_of(
        "nft 'add table inet site; add chain inet site in { type filter hook input priority 0; };"
        "add rule inet site in iifname cluster tcp flags == syn tcp dport != { 6817, 60001-60010 } reject'",
        "root");
    expect_stop_and_hello(StoppedStep("-N4 hello", "user1", with_setting("SrunPortRange=60001-60010")), 4);
}

TEST_F(Launching, StopsOnlyTheChosenRanksAndListsAll) {
    StoppedStep step("--debugger-ranks='[6, 1-2, 1]' -N4 -n8 hello");
    EXPECT_THAT(step.banner, HasSubstr("3 ranks (1-2,6) of step"));
    EXPECT_EQ(step.table.size(), 8);
    EXPECT_TRUE(eventually([&] { return count_of(step.srun.so_far().out, "hello") == 5; }));
    EXPECT_EQ(step.stopped_ranks(), "1-2,6");
    EXPECT_EQ(count_of(step.continue_to_end().out, "hello"), 8);
}

TEST_F(Launching, WritesAPrivateTableWithoutStopping) {
    const Outcome outcome =
        run("umask 0; srun -Q -N4 --debugger-proctable=only-%j.%s.json bash -c 'echo $SLURM_JOB_ID $$'");
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.err, "");
    const std::string job = captured(outcome.out, "^([0-9]+) ");
    EXPECT_EQ(output_of("stat -c %a only-" + job + ".0.json"), "600");
    const std::string json = output_of("cat only-" + job + ".0.json");
    EXPECT_EQ(jq(json, "[.version, .step, .starter.host, [.ranks[].rank]]"),
              fmt::format(R"([1,"{}.0","login",[0,1,2,3]])", job));
    for (const Row& row : parse_table(json))
        EXPECT_THAT(outcome.out, HasSubstr(fmt::format(" {}\n", row.pid)));
}

TEST_F(Launching, ShowsGdbTheTableWithItsFieldNames) {
    StoppedStep step("-N4 -n4 hello");
    const std::string printed = output_of(fmt::format(
        "gdb -batch -p {} -ex 'set print address off' -ex 'print *MPIR_proctable@MPIR_proctable_size'",
        step.srun.pid()));
    for (const Row& row : step.table) {
        EXPECT_THAT(printed,
                    HasSubstr(fmt::format(R"({{host_name = "{}", executable_name = "{}hello", pid = {}}})",
                                          row.node, programs, row.pid)));
    }
    expect_stop_and_hello(std::move(step), 4);
}

TEST_F(Launching, LogsOneLineANodeAndNoneWithoutTheOption) {
    const auto lines = [] { return count_of(read_file("/opt/sandbox/log/n3").value(), "debugger-stop"); };
    const std::size_t before = lines();
    output_of("srun -N4 hello");
    EXPECT_EQ(lines(), before);
    StoppedStep("-N4 -n8 hello").continue_to_end();
    EXPECT_EQ(lines(), before + 1);
}

}  // namespace
}  // namespace debugger_stop::testing
