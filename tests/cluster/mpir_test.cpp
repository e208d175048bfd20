// gdb plays an MPIR tool, by the specification's steps, and takes every layout from debug information.

#include <netinet/in.h>

#include "debugger_stop/os/socket.hpp"
#include "tests/cluster/cluster.hpp"
#include "tests/cluster/gdb.hpp"

namespace debugger_stop::testing {
namespace {

class Tool : public Gdb {
public:
    /// Leaves srun at its first instruction, with the flag set. Its output goes to the file srun.out.
    static Tool launch(const std::string& arguments, const std::string& launcher = "") {
        Tool tool(launcher + " gdb -q srun");
        tool.ask("starti " + arguments + " </dev/null >srun.out 2>&1");
        tool.ask("set var *(int*)&MPIR_being_debugged = 1");
        tool.ask("break MPIR_Breakpoint");
        tool.ask("handle SIGPIPE nostop noprint pass");
        return tool;
    }

    static Tool attach(pid_t srun) { return Tool(fmt::format("gdb -q -p {}", srun)); }

    void announce() {
        ask("set var MPIR_being_debugged = 1");
        ask("break MPIR_Breakpoint");
    }

    void leave() {
        ask("set var MPIR_being_debugged = 0");
        ask("detach");
    }

    /// Lets srun run, and gives MPIR_debug_state at its next event, or "exit".
    std::string next_event() {
        const std::string answer = ask("continue");
        if (answer.contains(" MPIR_Breakpoint (")) return value("MPIR_debug_state");
        return answer.contains(") exited ") ? "exit" : answer;
    }

    std::vector<Row> table() {
        std::vector<Row> rows;
        for (int rank = 0; rank < std::stoi(value("MPIR_proctable_size")); ++rank) {
            const std::string entry = value(fmt::format("MPIR_proctable[{}]", rank));
            rows.push_back({captured(entry, "host_name = \"([^\"]*)"),
                            std::stoi(captured(entry, "pid = ([0-9]+)")),
                            captured(entry, "executable_name = \"([^\"]*)")});
        }
        return rows;
    }

    void ask_for_daemons(const std::string& program, const std::string& arguments = "") {
        ask(fmt::format("set var MPIR_executable_path = \"{}\"", program));
        ask(fmt::format("set var MPIR_server_arguments = \"{}\"", arguments));
    }

private:
    using Gdb::Gdb;
};

const std::string spawned = "1";
const std::string aborting = "2";

class Mpir : public Cluster {
protected:
    static void expect_one_event_with_all_stopped(const std::string& arguments,
                                                  const std::vector<std::string>& names,
                                                  const std::string& launcher = "") {
        Tool tool = Tool::launch(arguments, launcher);
        ASSERT_EQ(tool.next_event(), spawned) << output_of("cat srun.out");
        const std::vector<Row> table = tool.table();
        ASSERT_EQ(table.size(), names.size());
        for (std::size_t rank = 0; rank < table.size(); ++rank) {
            EXPECT_EQ(table[rank].executable, programs + names[rank]);
            EXPECT_EQ(on_node(table[rank].node, fmt::format("readlink /proc/{}/exe", table[rank].pid)),
                      programs + names[rank]);
            EXPECT_TRUE(table[rank].is_stopped());
        }
        EXPECT_EQ(tool.value("MPIR_being_debugged"), "1");
        EXPECT_EQ(tool.next_event(), "exit");
        EXPECT_EQ(count_of(output_of("cat srun.out"), "hello from"), names.size());
    }

    static std::string daemons_by_node() {
        std::string counts;
        for (const std::string& node : all_nodes)
            counts += on_node(node, "pgrep -c -U user1 -f '^sleep 4242' || true");
        return counts;
    }

    const std::string pie = "hello";
    const std::string fixed = "hello-static";
};

TEST_F(Mpir, LaunchRaisesOneEventWhenAllAreStopped) {
    write_file("slow", "#!/bin/bash\n((SLURM_PROCID != 2)) || sleep 1\n");
    expect_one_event_with_all_stopped("--debugger-stop --task-prolog=$PWD/slow -N4 hello",
                                      {pie, pie, pie, pie});
}

TEST_F(Mpir, LaunchWorksThroughTheVariable) {
    expect_one_event_with_all_stopped("-N2 hello", {pie, pie}, "SLURM_DEBUGGER_STOP=1");
}

TEST_F(Mpir, LaunchStopsTheRanksEvenIfNoOptionAskedForThat) {
    expect_one_event_with_all_stopped("--debugger-proctable=t.json -N2 hello", {pie, pie});
}

TEST_F(Mpir, LaunchCoversHeterogeneousStepsAndMultiProg) {
    write_file("mixed.conf", "0,3 hello\n1-2 hello-static\n");
    expect_one_event_with_all_stopped("--debugger-stop -N4 --multi-prog mixed.conf",
                                      {pie, fixed, fixed, pie});
    expect_one_event_with_all_stopped("-N2 hello : --debugger-stop -N2 hello-static",
                                      {pie, pie, fixed, fixed});
    // Slurm allows --multi-prog in a heterogeneous job only for one component at a time.
    expect_one_event_with_all_stopped("--debugger-stop --het-group=1 --multi-prog mixed.conf",
                                      {pie, fixed, fixed, pie}, "salloc -N1 : -N3 -n4");
}

TEST_F(Mpir, AttachWorksWhileSrunIsQueued) {
    Command srun = start("srun --debugger-stop --hold -N4 hello");
    const std::string job = captured(srun.await_err("queued"), "job ([0-9]+)");
    Tool tool = Tool::attach(srun.pid());
    tool.announce();
    output_of("scontrol release " + job);
    ASSERT_EQ(tool.next_event(), spawned);
    EXPECT_TRUE(tool.table().at(3).is_stopped());
    EXPECT_EQ(tool.next_event(), "exit");
    EXPECT_EQ(count_of(srun.finish().out, "hello"), 4);
}

TEST_F(Mpir, AttachWorksWhileSrunWaitsAndAgainWhileItRuns) {
    StoppedStep step("-N4 sleep 600");
    for (const char* stopped_before : {"0-3", ""}) {
        Tool tool = Tool::attach(step.srun.pid());
        tool.announce();
        ASSERT_EQ(tool.next_event(), spawned);
        EXPECT_EQ(step.stopped_ranks(), stopped_before);
        tool.ask("detach");  // With the flag left set, as by a tool that died.
        EXPECT_TRUE(eventually([&] { return step.stopped_ranks().empty(); }));
    }
}

TEST_F(Mpir, EventsComeOnSrunsFirstThread) {
    Tool tool = Tool::launch("--debugger-stop -N2 hello");
    ASSERT_EQ(tool.next_event(), spawned);
    EXPECT_EQ(tool.value("$_thread"), "1");
    EXPECT_EQ(tool.next_event(), "exit");
}

TEST_F(Mpir, AUsersStopOutlastsAToolThatTakesNoEventAndSparesItsDaemons) {
    StoppedStep step("-N2 hello");
    Tool tool = Tool::attach(step.srun.pid());
    tool.ask("set var MPIR_being_debugged = 1");
    tool.ask("continue &");
    // As LaunchMON's do, the daemons inherit the variable, find the ranks, and continue them.
    const std::string daemons =
        tool.ask(fmt::format("shell sleep 1; SLURM_DEBUGGER_STOP=1 srun --overlap --jobid {} -N2 sh -c 'ps "
                             "-C hello -o stat=; pkill -CONT -x hello'",
                             step.id.substr(0, step.id.find('.'))));
    EXPECT_THAT(daemons, AllOf(ContainsRegex("T[^\n]*\nT"), Not(HasSubstr("stopped at"))));
    EXPECT_EQ(count_of(step.srun.finish().out, "hello from"), 2);
}

TEST_F(Mpir, TheTableHasTheTasksEvenIfTheyAreLaunchers) {
    Command srun =
        start("srun --debugger-stop -n1 -c3 mpirun.openmpi --host localhost:3 --oversubscribe -n 3 ticker");
    srun.await_err("3 ranks of step");
    Tool tool = Tool::attach(srun.pid());
    const std::vector<Row> table = tool.table();
    ASSERT_EQ(table.size(), 1);
    EXPECT_THAT(table[0].executable, ContainsRegex("^/usr/bin/(orterun|mpirun.openmpi|prte)$"));
    tool.leave();
}

TEST_F(Mpir, TheFifoAnnouncesAToolThatPollingCouldNotSee) {
    StoppedStep step("-N4 sleep 600");
    Tool tool = Tool::attach(step.srun.pid());
    const std::string fifo = captured(tool.value("(char*)MPIR_attach_fifo"), "\"(.*)\"");
    EXPECT_EQ(output_of("stat -L -c '%F %U' " + fifo), "fifo user1");
    tool.announce();
    // From the second round on, neither the flag nor the tracer has changed.
    for (int round = 0; round < 3; ++round) {
        output_of("printf '\\0\\1' >" + fifo);
        ASSERT_EQ(tool.next_event(), spawned);
    }
    tool.leave();
}

TEST_F(Mpir, LookingContinuesNothingAndFiftyVisitsDoNoHarm) {
    StoppedStep step("-N4 -n8 hello");
    const std::string visit =
        fmt::format("gdb -batch -readnever -iex 'set auto-solib-add off' -p {}", step.srun.pid());
    output_of(fmt::format("for i in {{1..25}}; do {} || exit; done", visit));
    EXPECT_EQ(step.stopped_ranks(), "0-7");
    EXPECT_EQ(count_of(step.continue_to_end().out, "hello"), 8);

    StoppedStep served("-N4 cat");
    const std::string flag = "-ex 'set var *(int*)&MPIR_being_debugged = ";
    const std::string log =
        output_of(fmt::format("for i in {{1..50}}; do gdb -batch -readnever -iex 'set auto-solib-add off' -p "
                              "{0} {1}1' -ex 'break MPIR_Breakpoint' "
                              "-ex continue {1}0' || exit; done",
                              served.srun.pid(), flag));
    EXPECT_EQ(count_of(log, "hit Breakpoint 1"), 50);
    served.srun.type("still here\n");
    const Outcome outcome = served.srun.finish();
    EXPECT_EQ(count_of(outcome.out, "still here"), 4);
    EXPECT_EQ(outcome.status, 0);
}

TEST_F(Mpir, PartialAttachContinuesTheRestAndLaterTheRankWhoseDebuggerDies) {
    Tool tool = Tool::launch("--debugger-stop -N4 hello");
    ASSERT_EQ(tool.next_event(), spawned);
    const Row rank = tool.table().at(2);
    Gdb on_rank(fmt::format("on-node {} as-user user1 gdb -q -p {}", rank.node, rank.pid), "root");
    tool.process.type("continue\n");
    EXPECT_TRUE(eventually([] { return count_of(output_of("cat srun.out"), "hello from") == 3; }));
    EXPECT_EQ(rank.status("ShdPnd"), "0000000000000000");
    on_node(rank.node, "kill -KILL " + rank.status("TracerPid"));
    tool.process.await_out("exited normally");
    EXPECT_THAT(output_of("cat srun.out"), HasSubstr("hello from rank 2"));
}

TEST_F(Mpir, DaemonsStartAtLaunchOneANodeAndEndWithTheStep) {
    write_file("daemon",
               "#!/bin/bash\necho \"$USER $SLURMD_NODENAME $# $2\" >>daemons.log\nexec sleep 4242\n");
    Tool tool = Tool::launch("--debugger-stop -N2 -n4 hello : -N2 hello", "salloc -N2 -n4 : -N2 --exclusive");
    tool.ask("tcatch load debugger_stop_starter");
    tool.ask("continue");
    tool.ask_for_daemons("/home/user1/daemon", "-name\\0has spaces\\0");
    ASSERT_EQ(tool.next_event(), spawned);
    EXPECT_TRUE(eventually([] { return daemons_by_node() == "1111"; })) << output_of("cat srun.out");
    EXPECT_EQ(output_of("sort daemons.log | xargs"),
              "user1 n1 2 has spaces user1 n2 2 has spaces user1 n3 2 has spaces user1 n4 2 has spaces");
    EXPECT_EQ(tool.next_event(), "exit");
    EXPECT_TRUE(eventually([] { return daemons_by_node() == "0000"; }));  // The allocation still stands.
}

TEST_F(Mpir, DaemonsStartAtAttachAndTheirFailureIsReported) {
    StoppedStep step("-w n2,n3 -n4 sleep 600");
    for (const char* program : {"/no/such/daemon", "/bin/sleep"}) {
        Tool tool = Tool::attach(step.srun.pid());
        tool.ask_for_daemons(program, "4242");
        tool.announce();
        ASSERT_EQ(tool.next_event(), spawned);
        tool.leave();
    }
    step.srun.await_err("the tool's daemon '/no/such/daemon' failed");
    EXPECT_TRUE(eventually([] { return on_node("n3", "pgrep -c -f '^/bin/sleep 4242' || true") == "1"; }));
}

using MpirEdges = Mpir;

TEST_F(MpirEdges, AFailedStopRaisesAnAbort) {
    write_file("broken.conf", "0-2 hello\n3 no-such-program\n");
    Tool tool = Tool::launch("--debugger-stop -N4 --multi-prog broken.conf");
    ASSERT_EQ(tool.next_event(), aborting);
    EXPECT_THAT(tool.value("MPIR_debug_abort_string"),
                HasSubstr("rank 3 on n4 ended before starting the program"));
    EXPECT_EQ(tool.next_event(), "exit");
}

TEST_F(MpirEdges, AKilledRankRaisesAnAbortAndShortStepsNeverCrashSrun) {
    write_file("short", "#!/bin/bash\n((SLURM_PROCID != 1)) || kill -SEGV $$\n");
    for (int round = 0; round < 5; ++round) {
        Tool tool = Tool::launch("--debugger-stop -w n1,n2 ./short");
        ASSERT_EQ(tool.next_event(), spawned);
        ASSERT_EQ(tool.next_event(), aborting);
        EXPECT_EQ(tool.value("MPIR_debug_abort_string"), "\"rank 1 on n2 was killed by SIGSEGV\"");
        // Sometimes the tool is so slow that the step is gone when srun goes on.
        if (round % 4 == 0) {
            EXPECT_TRUE(
                eventually([] { return on_node("n2", "pgrep --runstates S -U user1 || true").empty(); }));
        }
        ASSERT_EQ(tool.next_event(), "exit");
    }
}

TEST_F(MpirEdges, Mpi2ddIsFoundByItsMagicAndItsGateContinuesTheRanks) {
    StoppedStep step("-N4 hello");
    const std::string seen = output_of(fmt::format("mpi2dd-tool {}", step.srun.pid()));
    const std::string world = captured(seen, "^process 0 .* ([^ ]+)$");
    std::string expected = fmt::format(
        "info version 1 variant 1 state 1 flags 0x67 pid {} login /usr/bin/srun\n", step.srun.pid());
    for (Rank rank = 0; rank < 4; ++rank) {
        expected += fmt::format("process {} {} 0 {} {}hello {}\n", rank, step.table[rank].pid,
                                step.table[rank].node, programs, world);
    }
    expected += fmt::format("directory {0}\nmetadirectory {0}",
                            fmt::format("-1 {} 0 login /usr/bin/srun {}", step.srun.pid(), world));
    EXPECT_EQ(seen, expected);
    EXPECT_EQ(count_of(step.srun.finish().out, "hello"), 4);
}

TEST_F(MpirEdges, Mpi2ddEventsComeThroughTheBreakpointAndLeaveTheGateShut) {
    Tool tool = Tool::launch("--debugger-stop -N2 bash -c 'kill -ABRT $$'");
    tool.ask("set var *(int*)&MPIR_being_debugged = 0");
    tool.ask("tcatch load debugger_stop_starter");
    tool.ask("continue");
    tool.ask("set var MPI2DD_info.debugger_flags = 2");
    ASSERT_EQ(tool.next_event(), spawned);
    EXPECT_EQ(tool.value("(int)MPI2DD_info.debug_state"), "1");
    EXPECT_TRUE(tool.table().at(1).is_stopped());
    tool.ask("set var MPI2DD_info.debugger_flags = 3");
    ASSERT_EQ(tool.next_event(), aborting);
    EXPECT_EQ(tool.value("(int)MPI2DD_info.debug_state"), "8");
    EXPECT_THAT(tool.value("MPI2DD_info.abort_string"), HasSubstr("SIGABRT"));
}

TEST_F(MpirEdges, WithoutOurOptionsAToolSeesStockSrunPlusTheTypes) {
    Tool tool = Tool::launch("-N2 hello");
    ASSERT_EQ(tool.next_event(), spawned);
    EXPECT_EQ(tool.table().size(), 2);
    for (const char* marker : {"MPIR_i_am_starter", "MPIR_acquired_pre_main", "MPIR_partial_attach_ok"}) {
        EXPECT_THAT(tool.ask(fmt::format("whatis {}", marker)), HasSubstr("type = int"));
    }
    for (const char* promise : {"MPIR_debug_abort_string", "MPIR_executable_path", "MPIR_server_arguments",
                                "MPIR_attach_fifo", "MPI2DD_info"}) {
        EXPECT_THAT(tool.value(promise), HasSubstr("No symbol"));
    }
    EXPECT_EQ(tool.next_event(), "exit");
    EXPECT_EQ(count_of(output_of("cat srun.out"), "hello from"), 2);
}

TEST_F(MpirEdges, SattachWorksOnAStoppedStep) {
    StoppedStep step("-N2 bash -c 'until [[ -e attached ]]; do echo tick; sleep 0.1; done'");
    EXPECT_THAT(output_of("sattach --layout " + step.id), HasSubstr("2 tasks, 2 nodes"));
    Command sattach = start("sattach --debugger-test " + step.id);
    sattach.await_err("task:1");
    EXPECT_EQ(step.stopped_ranks(), "0-1");
    output_of("scancel --signal=CONT " + step.id);
    sattach.await_out("tick");
    output_of("touch attached");
    EXPECT_EQ(step.srun.finish().status, 0);
}

TEST_F(MpirEdges, DebuggerTestWorksBesideOurOptions) {
    StoppedStep step("--debugger-test -N2 hello");
    EXPECT_TRUE(eventually([&] { return count_of(step.srun.so_far().err, "task:1, host:n2") == 1; }));
    EXPECT_EQ(step.stopped_ranks(), "0-1");
    EXPECT_EQ(count_of(step.continue_to_end().out, "hello"), 2);
}

TEST_F(MpirEdges, DebuggerTestStopsTheTasksEvenIfOurOptionsDoNot) {
    for (const std::string option :
         {"--debugger-crash", "--debugger-hang=1m", "--debugger-proctable=t.json"}) {
        Command srun = start("srun --debugger-test -w n2 " + option + " hello");
        const Row task{"n2", std::stoi(captured(srun.await_err(", executable:"), "pid:([0-9]+)"))};
        EXPECT_TRUE(eventually([&] { return task.is_stopped(); })) << option;
        EXPECT_FALSE(eventually([&] { return !task.is_stopped(); }, 1s)) << option;
        srun.signal(SIGTERM);
        EXPECT_EQ(srun.finish().out, "");
    }
}

TEST_F(MpirEdges, AToolCanAttachToWatchedRanksAndTheWatchResumesWhenItHasGone) {
    Command srun = start_ticking("srun -N2 --debugger-crash --debugger-hang=1m ticker", 2);
    Tool tool = Tool::attach(srun.pid());
    tool.announce();
    ASSERT_EQ(tool.next_event(), spawned);
    const std::vector<Row> table = tool.table();
    for (const Row& rank : table) {
        EXPECT_THAT(on_node(rank.node, fmt::format("as-user user1 gdb -batch -p {} -ex backtrace", rank.pid)),
                    HasSubstr("in main"));
    }
    tool.leave();
    EXPECT_TRUE(eventually([&] { return table[1].status("TracerPid") != "0"; }));
    on_node("n2", "pkill -BUS -x ticker");
    srun.await_err("on n2 failed: SIGBUS");
}

TEST_F(MpirEdges, AToolThatAttachesLaterGetsTheRanksThatHaveYetToArrive) {
    StoppedStep step("--debugger-stop-at=meet -N4 family");
    Tool tool = Tool::attach(step.srun.pid());
    tool.announce();
    ASSERT_EQ(tool.next_event(), spawned);
    EXPECT_EQ(step.table[3].status("TracerPid"), "0");
    tool.leave();
    output_of("touch go");
    EXPECT_EQ(count_of(step.srun.finish().out, "finished"), 4);
    output_of("rm go");
}

TEST_F(MpirEdges, HostNamesAreAddressesWhereTheSiteAsksForThat) {
    StoppedStep step("-N4 hello", "user1", with_setting("LaunchParameters=mpir_use_nodeaddr"));
    EXPECT_EQ(step.table[3].node, "n4");
    EXPECT_EQ(Tool::attach(step.srun.pid()).table().at(3).node, "10.77.0.4");
    EXPECT_THAT(output_of(fmt::format("mpi2dd-tool {}", step.srun.pid())), HasSubstr(" 10.77.0.4 "));
}

TEST_F(MpirEdges, TheGdbScriptListsAndContinuesRanks) {
    StoppedStep step("-N4 hello");
    const std::string shown = output_of(fmt::format(
        "gdb -batch -p {} -x /opt/debugger-stop/share/debugger-stop/srun.gdb -ex ranks -ex continue-ranks",
        step.srun.pid()));
    EXPECT_THAT(shown, ContainsRegex(fmt::format(" 3  n4 +{}  \"{}hello\"", step.table[3].pid, programs)));
    EXPECT_EQ(count_of(step.srun.finish().out, "hello"), 4);
}

TEST_F(MpirEdges, RunningOutOfDescriptorsIsNamed) {
    EXPECT_EQ(run("simulated-launch 200 4").status, 0);
    const Outcome outcome = run("ulimit -Sn 100; simulated-launch 200 4");
    EXPECT_THAT(outcome.err, HasSubstr("out of file descriptors"));
    EXPECT_NE(outcome.status, 0);
}

TEST_F(MpirEdges, RunningOutOfPortsIsNamed) {
    std::vector<Fd> taken;
    for (std::uint16_t port = 60001; port <= 60005; ++port) {
        const sockaddr_in address{AF_INET, htons(port)};
        const int fd = taken.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
        ASSERT_EQ(bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    }
    const Outcome outcome = run(with_setting("SrunPortRange=60001-60005") + "srun --debugger-stop hello");
    EXPECT_THAT(outcome.err, HasSubstr("no port is free in SrunPortRange=60001-60005"));
    EXPECT_NE(outcome.status, 0);
}

}  // namespace
}  // namespace debugger_stop::testing
