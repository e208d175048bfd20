// The rules of docs/security.md, as far as they can be seen from outside.

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

class Trust : public Cluster {
protected:
    /// An srun that waits in its own prolog, with the starter's port open and no task launched.
    static Command start_paused_srun(const std::string& arguments) {
        write_file("gate",
                   "#!/bin/bash\necho \"$SLURM_DEBUGGER_CONTACT\" >contact\necho paused >&2\n"
                   "until rm opened 2>/dev/null; do sleep 0.05; done\n");
        Command srun = start("srun --debugger-stop --prolog=$PWD/gate " + arguments);
        srun.await_err("paused");
        return srun;
    }
};

TEST_F(Trust, TheHelperHasNothingButTheUsersRightsEvenWhileItTraces) {
    write_file("prolog", "#!/bin/bash\ntouch waiting; sleep 600\n");
    const Command srun = start("srun -w n2 --debugger-stop --task-prolog=$PWD/prolog hello");
    ASSERT_TRUE(eventually([] { return run("rm waiting").status == 0; }));

    const Row helper = helper_on("n2");
    const auto look = [&](const std::string& script) {
        return on_node("n2", fmt::format("cd /proc/{}; {}", helper.pid, script));
    };
    EXPECT_EQ(helper.status("Uid"), "1001\t1001\t1001\t1001");
    EXPECT_EQ(helper.status("Gid"), "1001\t1001\t1001\t1001");
    EXPECT_EQ(helper.status("Groups"), "100 1001");
    EXPECT_EQ(helper.status("NoNewPrivs"), "1");
    for (const char* set : {"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"})
        EXPECT_EQ(helper.status(set), "0000000000000000") << set;
    EXPECT_EQ(look("cat environ"), "");
    EXPECT_EQ(look("cat oom_score_adj"), "0");
    EXPECT_EQ(look("stat -c %U mem"), "root");  // It is not dumpable.
    EXPECT_THAT(look("grep 'data size' limits"), Not(HasSubstr("unlimited")));
    EXPECT_EQ(look("readlink fd/* | sed -E 's/:\\[[0-9]+\\]//' | sort | xargs"),
              "/dev/null /dev/null /dev/null anon_inode:[pidfd] socket socket");
}

TEST_F(Trust, ASetuidProgramStopsAndKeepsItsPrivilegesOutOfTheUsersReach) {
    StoppedStep step("-w n2 " + programs + "setuid-root");
    EXPECT_EQ(step.stopped_ranks(), "0");
    EXPECT_EQ(step.table[0].executable, programs + "setuid-root");
    EXPECT_EQ(step.table[0].status("TracerPid"), "0");
    for (const pid_t pid : {step.table[0].pid, helper_on("n2").pid}) {
        EXPECT_THAT(on_node("n2", fmt::format("as-user user1 gdb -batch -p {} 2>&1 || true", pid)),
                    HasSubstr("Operation not permitted"));
    }
    EXPECT_EQ(step.continue_to_end().out, run("srun setuid-root").out);
    EXPECT_THAT(step.srun.so_far().out, HasSubstr("euid 0"));
}

TEST_F(Trust, TheUserGainsNothingFromASetuidProgramBeneathAWatchedWrapper) {
    const Command srun =
        start_until("srun -w n2 --debugger-crash sh -c 'setuid-root wait; true'", "ready", 1);
    const Row program{"n2", std::stoi(on_node("n2", "pgrep -x setuid-root"))};
    EXPECT_EQ(program.status("Uid"), "1001\t0\t0\t0");
    EXPECT_EQ(program.status("TracerPid"), "0");
    EXPECT_THAT(on_node("n2", fmt::format("ls -l /proc/{}/fd", helper_on("n2").pid)), Not(HasSubstr("/mem")));
    EXPECT_THAT(on_node("n2", fmt::format("as-user user1 gdb -batch -p {} 2>&1 || true", program.pid)),
                HasSubstr("Operation not permitted"));
    EXPECT_THAT(run("sdebug stacks").err, HasSubstr("it is setuid"));
    EXPECT_NE(run("sdebug gdb --ranks 0/0 -- -batch").status, 0);
    on_node("n2", "pkill -x setuid-root");
}

TEST_F(Trust, TheHelpersAgentHasLimitsAndIsOutOfTheUsersReach) {
    const Command srun = start_ticking("srun -w n2 --debugger-crash ticker", 1);
    const Row agent{"n2", std::stoi(on_node("n2", fmt::format("pgrep -P {}", helper_on("n2").pid)))};
    EXPECT_EQ(agent.status("CapPrm"), "0000000000000000");
    EXPECT_EQ(agent.status("NoNewPrivs"), "1");
    EXPECT_EQ(
        on_node("n2", fmt::format("cd /proc/{}; cat environ; stat -c %U mem; stat -Lc %a exe", agent.pid)),
        "root\n711");
    EXPECT_THAT(on_node("n2", fmt::format("grep 'data size' /proc/{}/limits", agent.pid)),
                Not(HasSubstr("unlimited")));
}

TEST_F(Trust, TheInstalledFilesCarryNoPrivilege) {
    EXPECT_EQ(output_of("find /opt/debugger-stop -type f -perm /6022; getcap -r /opt/debugger-stop", "root"),
              "");
}

TEST_F(Trust, TheSecretShowsInNoEnvironmentCommandLineOrLog) {
    Command srun = start_paused_srun("-vvv -N2 sleep 600");
    const std::string secret = output_of("touch opened; cut -c 5-36 contact");
    ASSERT_EQ(secret.size(), 32);
    EXPECT_THAT(srun.await_err("continue:"), Not(HasSubstr(secret)));
    EXPECT_EQ(
        run("cut -c 5-36 ~user1/contact | grep -lsf - /proc/[0-9]*/{environ,cmdline} /opt/sandbox/log/*",
            "root")
            .out,
        "");
}

TEST_F(Trust, StrangersOnTheStartersPortChangeNothing) {
    Command srun = start_paused_srun("-N4 -n8 hello");
    const std::string port = output_of("echo $((16#$(cut -c 1-4 contact)))");
    Command stranger = start("trap '' PIPE; port=/dev/tcp/127.0.0.1/" + port + R"(
        exec {idle}<>$port
        for i in {1..200}; do exec {slow}<>$port; printf x >&$slow; done
        exec {garbage}<>$port; head -c 1000 /dev/urandom >&$garbage
        exec {wrong}<>$port; printf '%032d\0\0\0\1x' 0 >&$wrong
        exec {huge}<>$port; printf '%032d\377\377\377\377' 0 >&$huge
        echo connected; cat)",
                             "user2");
    stranger.await_out("connected");
    output_of("touch opened");

    output_of("scancel --signal=CONT " +
              captured(srun.await_err("continue:"), "8 ranks of step ([0-9.]+) stopped"));
    const Outcome outcome = srun.finish();
    EXPECT_EQ(count_of(outcome.out, "hello"), 8);
    EXPECT_THAT(outcome.err, Not(HasSubstr("error")));
}

TEST_F(Trust, AStepWithoutTheOptionsMeetsNothingOfOurs) {
    Command srun = start("srun -w n2 bash -c 'echo ready; cat'");
    srun.await_out("ready");
    EXPECT_EQ(on_node("n2", "pgrep -f ^debugger-stop-helper || true"), "");
    EXPECT_EQ(
        output_of(fmt::format("grep -Eo '(debugger_stop.*|libstdc.*)' /proc/{}/maps | sort -u", srun.pid())),
        "debugger_stop.so");
    EXPECT_THAT(output_of(fmt::format("cat /proc/{}/task/*/comm", srun.pid())), Not(HasSubstr("debugger")));
}

TEST_F(Trust, ThePluginExportsOnlyWhatSpankLooksUp) {
    EXPECT_EQ(output_of("nm -D --defined-only -j " + plugin + " | grep -v ^slurm_spank_ | xargs"),
              "plugin_name plugin_type plugin_version spank_plugin_version");
}

}  // namespace
}  // namespace debugger_stop::testing
