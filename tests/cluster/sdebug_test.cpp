// sdebug finds the step that is meant, and lists, stops and continues its ranks.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

class Sdebug : public Cluster {
protected:
    static std::string listed(const std::string& arguments, const std::string& fields) {
        return jq(output_of("sdebug ranks --format json " + arguments),
                  fmt::format("[.ranks[] | {}] | join(\" \")", fields));
    }

    static void expect_refusal(const std::string& command, int status, const std::string& message,
                               const std::string& user = "user1") {
        const Outcome outcome = run(command, user);
        EXPECT_EQ(outcome.status, status) << command;
        EXPECT_THAT(outcome.err, HasSubstr(message));
        EXPECT_EQ(outcome.out, "");
    }
};

TEST_F(Sdebug, RanksGivesTheTableThatSrunWrote) {
    StoppedStep step("-N4 -n8 --distribution=cyclic hello");
    EXPECT_THAT(step.banner, HasSubstr("sdebug gdb " + step.id + " --ranks 0"));
    EXPECT_EQ(jq(output_of("sdebug ranks --format json"), "del(.missing)"),
              jq(output_of("cat " + step.table_file), "."));
    EXPECT_THAT(
        output_of("sdebug ranks --ranks 7 " + step.id),
        ContainsRegex(fmt::format("^RANK +NODE +PID +STATE +EXECUTABLE\n +7 +{} +{} +stopped +{}hello$",
                                  step.table[7].node, step.table[7].pid, programs)));
}

TEST_F(Sdebug, ContinueAndStopKeepSrunsViewTrue) {
    StoppedStep step("-N4 ticker");
    const auto in_file = [&] {
        return jq(output_of("cat " + step.table_file), "[.ranks[].state] | join(\" \")");
    };
    EXPECT_EQ(output_of("sdebug continue --ranks 1-2"), "ranks 1-2 of step " + step.id + ": continued");
    EXPECT_EQ(step.stopped_ranks(), "0,3");
    EXPECT_TRUE(eventually([&] { return in_file() == "stopped running running stopped"; }));
    EXPECT_EQ(jq(output_of("sdebug stop --ranks 0-1 --format json"), "[.stopped, .unchanged]"),
              R"(["1","0"])");
    EXPECT_EQ(step.stopped_ranks(), "0-1,3");
    EXPECT_TRUE(eventually([&] { return in_file() == "stopped stopped running stopped"; }));
    output_of("touch finish; sdebug continue");
    EXPECT_EQ(count_of(step.srun.finish().out, "finished"), 4);
}

TEST_F(Sdebug, TheTimeoutSparesARankThatItsUserStopped) {
    StoppedStep step("--debugger-timeout=5s -N2 ticker");
    output_of("sdebug continue -r 1; sdebug stop -r 1");
    step.srun.await_err("timeout after");
    EXPECT_TRUE(eventually([&] { return step.stopped_ranks() == "1"; }));
}

TEST_F(Sdebug, ContinueNeverSignalsATracedRank) {
    StoppedStep step("-N2 hello");
    Command gdb({"on-node", "n2", "as-user", "user1", "gdb", "-q", "-p", std::to_string(step.table[1].pid)},
                "root");
    gdb.await_out("(gdb)");
    EXPECT_THAT(output_of("sdebug continue"),
                HasSubstr("rank 1 of step " + step.id + ": left to a debugger"));
    EXPECT_EQ(step.table[1].status("ShdPnd"), "0000000000000000");
    EXPECT_TRUE(eventually([] { return listed("", ".state") == "exited traced"; }));
    gdb.finish();
    EXPECT_EQ(count_of(step.srun.finish().out, "hello"), 2);
}

TEST_F(Sdebug, WorksWithoutThePluginOnAFullJobWhoseRanksWipedTheirEnvironment) {
    set_plugstack("");
    const Command srun =
        start_ticking("srun -N2 --exclusive --mem=0 --gres=accelerator:2 -n4 -c128 ticker wipe", 4);
    const std::string hostile =
        "SLURM_NTASKS=9 SRUN_CPUS_PER_TASK=999 SLURM_LABELIO=1 SLURM_STDOUTMODE=x SLURM_MPI_TYPE=no "
        "SLURM_GRES=accelerator:9 SLURM_DEBUGGER_STOP=1 ";
    EXPECT_THAT(output_of(hostile + "sdebug stop --ranks 3"), HasSubstr("stopped"));
    EXPECT_EQ(listed("", ".node, .state"), "n1 running n1 running n2 running n2 stopped");
    EXPECT_EQ(on_node("n2", "pgrep --runstates T"), listed("-r 3", ".pid"));
}

TEST_F(Sdebug, LooksBeneathWrappersAndLaunchers) {
    const Command srun =
        start_ticking("srun -N2 bash -c 'sleep 600 & ticker & ((SLURM_PROCID == 0)) || ticker; wait'", 3);
    EXPECT_EQ(listed("", ".executable"), "/usr/bin/bash /usr/bin/bash");
    EXPECT_EQ(listed("--program ticker", ".rank, .worker == .pid"), "0 false 1 true 1 true");
    EXPECT_EQ(listed("--ranks 1/" + on_node("n2", "pgrep -U user1 -x sleep"), ".executable"),
              "/usr/bin/sleep");
    output_of("sdebug stop --program ticker --ranks 1/" + on_node("n2", "pgrep -x ticker | tail -n 1"));
    EXPECT_EQ(listed("--program ticker", ".state"), "running running stopped");
    output_of("sdebug stop --ranks 0");
    EXPECT_EQ(listed("--program ticker", ".state"), "stopped running stopped");
    expect_refusal("sdebug ranks --program nothing", 1, "ranks 0-1: no process there runs 'nothing'");
    expect_refusal("sdebug ranks --ranks 0/5", 1, "there is no worker with pid 5; it has ");
}

TEST_F(Sdebug, TakesWhatPeopleType) {
    for (const std::string function : {"void tick(int)", "tick (int)", "static void tick (int count)"}) {
        StoppedStep step(fmt::format("-N2 --debugger-ranks=all '--debugger-stop-at={}' ticker", function));
        EXPECT_EQ(listed("--ranks all -j " + step.id, ".state"), "stopped stopped");
        EXPECT_THAT(output_of("LC_ALL=C sdebug stacks " + step.id),
                    AllOf(HasSubstr("|- 2 ranks"), Not(HasSubstr("─"))));
        run("scancel " + step.id);
    }
    expect_refusal("sdebug stakcs", 2, "'stakcs' is not a command; did you mean stacks?");
    expect_refusal("sdebug xylophone", 2, "'xylophone' is not a command; see sdebug --help");
}

TEST_F(Sdebug, UnderstandsArrays) {
    write_file("job", "#!/bin/bash\nsrun -n $SLURM_ARRAY_TASK_ID --debugger-stop hello\n");
    const std::string array = output_of("sbatch --parsable --array=2-3 -n3 -o array.out job");
    EXPECT_EQ(listed("--wait " + array + "_2", ".rank"), "0 1");
    EXPECT_EQ(listed("--wait " + array + "_3", ".rank"), "0 1 2");
    expect_refusal("sdebug ranks " + array, 1, "2 steps are stopped; name one");
}

TEST_F(Sdebug, UnderstandsBothKindsOfHeterogeneousStepWithAndWithoutAHelper) {
    for (const std::string launcher : {"", "salloc -N3 --exclusive "}) {
        for (const std::string option : {"", "--debugger-proctable=t.json "}) {
            Command srun = start_ticking(launcher + "srun " + option + "-N1 -n2 ticker : -N2 -n2 ticker", 4);
            const std::string step = jq(output_of("sdebug ranks --format json"), ".step");
            EXPECT_EQ(listed(step, ".rank"), "0 1 2 3");
            EXPECT_EQ(listed(step + "+1", ".rank"), "2 3");
            EXPECT_EQ(listed(step.substr(0, step.find('.')) + "+0", ".rank"), "0 1");
            const Row last = parse_table(output_of("sdebug ranks --format json")).at(3);
            EXPECT_THAT(on_node(last.node, fmt::format("tr '\\0' ' ' </proc/{}/environ", last.pid)),
                        HasSubstr(" SLURM_PROCID=3 "));
            output_of("touch finish");
            EXPECT_EQ(srun.finish().status, 0);
            output_of("rm finish");
        }
    }
}

TEST_F(Sdebug, ChoosesTheOnlyStoppedStepAndOtherwiseListsThem) {
    const Command first = start_ticking("srun -J first ticker", 1);
    const Command second = start_ticking("srun -J second -n2 ticker", 2);
    const Outcome ambiguous = run("sdebug ranks");
    EXPECT_EQ(ambiguous.status, 1);
    EXPECT_THAT(ambiguous.err, AllOf(HasSubstr("2 steps are running"), ContainsRegex("2 ranks +second")));

    Command waiting = start("sdebug ranks --wait --format json");
    StoppedStep step("-n3 hello");
    EXPECT_EQ(jq(waiting.finish().out, ".step"), step.id);
    EXPECT_EQ(jq(output_of("sdebug ranks --format json"), ".step"), step.id);
    EXPECT_EQ(
        output_of(
            "salloc -Q bash -c 'srun --debugger-stop -Q hello & sdebug continue --wait >/dev/null; wait'"),
        "hello from rank 0, euid 1001");
}

using SdebugTrouble = Sdebug;

TEST_F(SdebugTrouble, AFrozenNodeCostsOnlyTheTimeoutAndShowsProgress) {
    StoppedStep step("-N4 -n8 --ntasks-per-node=2 hello");
    afterwards("n3", "pkill -CONT -x slurmd");
    on_node("n3", "pkill -STOP -x slurmd");
    const Outcome outcome = start("sdebug ranks --timeout 3 --format json").finish(9s);
    EXPECT_EQ(outcome.status, 3);
    EXPECT_EQ(jq(outcome.out, "[[.ranks[].rank], .missing]"),
              R"([[0,1,2,3,6,7],[{"ranks":"4-5","reason":"n3 did not answer in 3 s"}]])");
    EXPECT_THAT(run("script -qec 'sdebug ranks --timeout 3' /dev/null").out,
                AllOf(HasSubstr("waiting for n3 ("), HasSubstr("\x1b[33mstopped")));
}

TEST_F(SdebugTrouble, ADeadNodeIsNamedAndTheRestAreServed) {
    StoppedStep step("-N4 sleep 600");
    afterwards("n2", "restart-slurmd n2");
    on_node("n2", "pkill -KILL -x slurmd");
    const Outcome outcome = run("sdebug continue --timeout 4");
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.err, ContainsRegex("rank 1: n2 (did not answer|ran no agent)"));
    EXPECT_EQ(step.stopped_ranks(), "1");
}

TEST_F(SdebugTrouble, EachRefusalNamesItsCause) {
    expect_refusal("sdebug ranks", 1, "you have no running step");
    expect_refusal("sdebug ranks 99999", 1, "Slurm knows no job 99999");
    expect_refusal("sdebug ranks " + output_of("sbatch --parsable --hold --wrap true"), 1,
                   "is still pending");
    expect_refusal("sdebug ranks " + output_of("srun printenv SLURM_JOB_ID"), 1, "has ended");

    StoppedStep step("-n2 hello");
    expect_refusal("sdebug continue " + step.id, 1, "belongs to user1; only its owner", "user2");
    expect_refusal("sdebug ranks " + step.id + "7", 1, "is not running");
    expect_refusal("sdebug ranks --ranks 1-5", 2, "has no ranks 2-5; it has ranks 0-1");
    expect_refusal("sdebug ranks --ranks x", 2, "--ranks: 'x' is not a rank");
    expect_refusal("sdebug ranks twelve", 2, "'twelve' is not a job or step");
    expect_refusal("sdebug ranks --format dot", 2, "'dot' is not one of text|json");
    expect_refusal("sdebug gdb -ex bt", 2, "gdb's own arguments go after --");
    EXPECT_EQ(listed("--ranks 0, 1", ".rank"), "0 1");
    expect_refusal("sdebug frobnicate", 2, "see sdebug --help");
    EXPECT_THAT(output_of("sdebug ranks " + step.id, "root"), HasSubstr("stopped"));
}

TEST_F(SdebugTrouble, AHostileProgramNameStaysText) {
    output_of("cp " + programs + R"(hello $'evil\e[2J"\n')");
    Command srun = start("srun --debugger-stop ./evil*");
    srun.await_err("continue:");
    EXPECT_THAT(output_of("sdebug ranks"), HasSubstr("/evil\\x1b[2J\"\\x0a"));
    EXPECT_EQ(jq(output_of("sdebug ranks -f json"), ".ranks[0].executable | length"), "22");
    EXPECT_THAT(run("sdebug gdb -- -batch -ex 'break main' -ex continue").out,
                HasSubstr("Breakpoint 1, main ("));
}

TEST_F(SdebugTrouble, DoctorPassesAGoodClusterAndNamesEachFault) {
    EXPECT_THAT(output_of("sdebug doctor --nodes n[1-4]"),
                AllOf(ContainsRegex("ok +network +n\\[1-4\\]"), Not(HasSubstr("fault"))));

    cover("n1", helper_program, "/dev/null");
    cover("n2", "/usr/bin/gdbserver", "/dev/null");
    cover("n3", plugin, "/dev/null");
    afterwards("n4", "nft delete table inet site");
    on_node("n4",
            "nft 'add table inet site; add chain inet site out { type filter hook output priority 0; };"
            "add rule inet site out tcp dport 20001-20010 reject with tcp reset'");
    // Only the doctor's own port is to be in the range that is closed.
    output_of("mkdir bin");
    write_file("bin/srun", "#!/bin/sh\nunset SLURM_CONF; exec /usr/bin/srun \"$@\"\n");
    const Outcome outcome = run("salloc -N4 env PATH=$PWD/bin:$PATH " +
                                with_setting("SrunPortRange=20001-20010") + "sdebug doctor --format json");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(jq(outcome.out, R"([.checks[] | select(.result == "fault") | .hosts + " " + .check] | sort)"),
              R"(["n1 helper","n2 gdbserver","n3 plugin","n4 network"])")
        << outcome;
}

TEST_F(SdebugTrouble, DoctorFindsWhatOnlyAStepWouldMeet) {
    const auto plugin_fault = [] {
        return jq(run("sdebug doctor -f json").out, R"(.checks[] | select(.result == "fault") | .text)");
    };
    set_plugstack("optional " + plugin + " timeout=10x timout=1m");
    EXPECT_THAT(plugin_fault(), AllOf(HasSubstr("'10x' is not a time"), HasSubstr("argument 'timout=1m'")));
    EXPECT_THAT(output_of("srun --debugger-crash hello"), HasSubstr("hello"));

    set_plugstack(fmt::format("optional {0}\noptional {0} timeout=1m", plugin));
    EXPECT_THAT(plugin_fault(), HasSubstr("all but the first line"));
    EXPECT_EQ(run("srun true").err, "");
    StoppedStep step("-N2 -n4 hello");
    EXPECT_EQ(step.stopped_ranks(), "0-3");
    EXPECT_EQ(count_of(step.continue_to_end().out, "hello"), 4);

    output_of(fmt::format("cp {} /tmp/debugger_stop.so", plugin), "root");
    set_plugstack(fmt::format("optional {}\noptional /tmp/debugger_stop.so", plugin));
    EXPECT_THAT(plugin_fault(), HasSubstr("two installations"));

    set_plugstack("optional " + plugin);
    const std::string starter = plugin.substr(0, plugin.rfind('.')) + "_starter.so";
    output_of("mount --bind /dev/null " + starter, "root");
    afterwards("login", "umount " + starter);
    EXPECT_THAT(plugin_fault(), HasSubstr("the installation is incomplete"));
}

TEST_F(SdebugTrouble, DoctorChecksTheNodesThatCanTakeAJobInAnyPartition) {
    afterwards("login", "scontrol update partition=all nodes=ALL; scontrol delete partition=other");
    output_of("scontrol update partition=all nodes=n[1-2]; scontrol create partition=other nodes=n[2-4]",
              "root");
    Command srun = start_ticking("srun -w n2 --exclusive ticker", 1);
    EXPECT_THAT(output_of("srun -w n1 env -u SLURM_JOB_ID sdebug doctor --nodes n1"), HasSubstr("gdbserver"));
    cover("n4", "/opt/debugger-stop/libexec/sdebug-agent", "/dev/null");

    const Outcome outcome = run("sdebug doctor --nodes n[1-3]");
    EXPECT_THAT(outcome.out,
                AllOf(ContainsRegex("ok +network +n\\[1,3\\]"), ContainsRegex("n2 +not checked.*allocated")));
    EXPECT_EQ(outcome.status, 3) << outcome;
    EXPECT_THAT(
        run("sdebug doctor --nodes n1,n4,n9").out,
        AllOf(ContainsRegex("ok +network +n1"), ContainsRegex("n4 ran no agent[^\n]*install debugger-stop"),
              ContainsRegex("n9 ran no agent[^\n]*see sinfo")));
    output_of("touch finish");
    EXPECT_EQ(srun.finish().status, 0);
}

TEST_F(SdebugTrouble, BashCompletesCommandsOptionsAndSteps) {
    StoppedStep step("hello");
    const auto complete = [](const std::string& words) {
        return output_of(
            ". /opt/debugger-stop/share/bash-completion/completions/sdebug; COMP_WORDS=(sdebug " + words +
            R"(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _sdebug sdebug "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo ${COMPREPLY[@]})");
    };
    EXPECT_EQ(complete("gd"), "gdb gdbserver");
    EXPECT_EQ(complete("gdb --k"), "--keep-stopped");
    EXPECT_EQ(complete("ranks --format j"), "json");
    EXPECT_EQ(complete("ranks ''"), step.id);
}

}  // namespace
}  // namespace debugger_stop::testing
