// One side step carries all the requests of a command, and trouble on a node costs only that node.

#include "debugger_stop/protocol/agent.hpp"
#include "debugger_stop/wire/lines.hpp"
#include "tests/cluster/gdb.hpp"
#include "tests/cluster/halo.hpp"

namespace debugger_stop::testing {
namespace {

class SideStep : public Cluster {
protected:
    /// How many steps the command has started in the only job.
    static int steps_of(const std::string& command) {
        const auto next_step = [] {
            return std::stoi(
                output_of("srun --jobid=$(squeue -h -o %i) --overlap -N1 -n1 printenv SLURM_STEP_ID"));
        };
        const int before = next_step();
        output_of(command);
        return next_step() - before - 1;
    }

    /// In place of n2's agent, a script that prints these bytes and then does `then`.
    void replace_agent(const std::string& bytes, const std::string& then) {
        write_file("bytes", bytes);
        write_file("stand-in", "#!/bin/sh\ncat /home/user1/bytes; " + then + "\n");
        if (!std::exchange(is_covered_, true))
            cover("n2", "/opt/debugger-stop/libexec/sdebug-agent", "/home/user1/stand-in");
    }

    /// Of workers of each rank, for --ranks. At most one exists. 5,000 are too many for a step's arguments.
    static std::string many_ranges(int count = 100'000) {
        output_of(fmt::format("seq 0 2 {} | sed 's|^|0-3/|' >ranges", 2 * count - 2));
        return "@ranges";
    }

private:
    bool is_covered_ = false;
};

TEST_F(SideStep, OneServesAWholeCommand) {
    const Halo job(debians_open_mpi, "pair");
    ASSERT_EQ(job.settled("deadlock", ".verdict", "deadlock"), "deadlock");
    for (const char* command : {"ranks", "stacks", "stacks --full --samples 3", "queues", "deadlock", "stop",
                                "gdb -- -batch -ex bt", "stop", "gdb --ranks 2 -- -batch", "stop",
                                "gdb --wait -- -batch", "stop", "continue --wait"})
        EXPECT_EQ(steps_of(fmt::format("sdebug {}", command)), 1) << command;
    EXPECT_EQ(jq(job.sdebug("ranks -f json").out, "[.ranks[].state] | unique"), R"(["running"])");
    EXPECT_TRUE(eventually([] { return output_of("squeue --steps -h -o %j") == "halo"; }));
}

TEST_F(SideStep, ABadAnswerCostsOnlyItsNode) {
    const Command srun = start_until("srun -N4 waiter", "waiting", 4);
    // Request 1 is for the agent on sdebug's own host.
    const auto answer = [](Result result) {
        return to_lines("n2", encode<AgentMessage>(Answer{std::move(result), RankSet::all(), {}, 2}));
    };
    std::string oversized = to_lines("n2", "x");
    oversized.replace(oversized.find(' ') + 1, 2, "\x7f");
    const std::string stray_rank = answer(Stacks{{{{"main"}}, {{{0}, {}, true, RankSet::only(99)}}}});

    for (const auto& [bytes, then, reason] : std::vector<std::tuple<std::string, std::string, std::string>>{
             {to_lines("n2", "not MessagePack"), "cat", "sent a bad answer: malformed"},
             {oversized, "cat", "sent a bad answer: .* over the limit"},
             {answer(Listing{}), "cat", "sent a bad answer: it is for another question"},
             {stray_rank, "cat", "sent a bad answer: it is about rank 99"},
             {stray_rank.substr(0, 20), "kill -SEGV $$", "ran no agent"}}) {
        replace_agent(bytes, then);
        const Outcome outcome = run("sdebug stacks -f json");
        EXPECT_EQ(outcome.status, 3) << outcome;
        EXPECT_EQ(jq(outcome.out, "[.tree[0].function, .tree[0].ranks, .missing[].ranks]"),
                  R"(["main","0,2-3","1"])");
        EXPECT_THAT(outcome.err, ContainsRegex("^sdebug: rank 1: n2 " + reason));
    }
}

TEST_F(SideStep, CarriesAHundredThousandRanges) {
    const Command srun = start_ticking("srun -N4 bash -c 'ticker; true'", 4);
    const std::string as_arguments =
        "$(seq 0 2 199998 | sed 's|^|1/|' | xargs -n 10000 | tr ' ' , | sed 's/^/--ranks /')";
    for (const auto& [list, found] :
         {std::pair("--ranks " + many_ranges(), "[0,1,2,3]"), {as_arguments, "[1]"}}) {
        const Outcome outcome = run("sdebug ranks -f json " + list);
        EXPECT_EQ(jq(outcome.out,
                     "[.missing[].ranks | split(\",\")[] | split(\"-\") | map(tonumber) | range(.[0]; .[-1] "
                     "+ 1)] | sort"),
                  found)
            << outcome;
        EXPECT_THAT(outcome.err, HasSubstr("there is no worker with pid 0,2,4,"));
    }
    EXPECT_EQ(steps_of("sdebug ranks --ranks @ranges; true"), 1);
    EXPECT_THAT(run("seq 0 2 199998 | sdebug ranks --ranks @/dev/stdin").err,
                HasSubstr("has no ranks 4,6,8,"));
    EXPECT_THAT(run("sdebug ranks --ranks @nowhere").err,
                HasSubstr("--ranks: cannot read 'nowhere': No such file"));
    EXPECT_THAT(run("sdebug ranks --ranks @/dev/zero").err, HasSubstr("File too large"));
}

TEST_F(SideStep, LaterRequestsReachTheOtherNodesWhenOneIsFrozen) {
    on_node("n1", "cp " + programs + "ticker /tmp");
    afterwards("n1", "rm /tmp/ticker");
    write_file("job", "#!/bin/bash\nPATH=/tmp:$PATH; ticker; true\n");
    const Command srun = start_ticking("srun -N4 ./job", 4);
    afterwards("n3", "pkill -CONT -x slurmd");
    on_node("n3", "pkill -STOP -x slurmd");

    const Outcome stacks = run("sdebug stacks --timeout 4 -f json");
    EXPECT_EQ(jq(stacks.out, R"([.. | select(.module? == "/tmp/ticker" and .function == "main").line > 0])"),
              "[true]")
        << stacks;
    EXPECT_EQ(stacks.err, "sdebug: rank 2: n3 did not answer in 4 s\n");

    const Outcome listed = run("sdebug ranks --timeout 4 -f json --ranks all --ranks " + many_ranges(5000));
    EXPECT_EQ(jq(listed.out, "[.ranks[].rank]"), "[0,1,3]") << listed;
    EXPECT_THAT(listed.err, HasSubstr("rank 2: n3 did not answer in 4 s"));

    const Outcome gdb = run("sdebug gdb --timeout 4 --ranks 1 --program ticker -- -batch -ex bt");
    EXPECT_THAT(gdb.out, HasSubstr("in main"));
    EXPECT_THAT(gdb.err, HasSubstr("rank 2 may still be stopped: n3 did not answer in 4 s"));
}

TEST_F(SideStep, IsKilledWithoutHarmToAHeterogeneousJob) {
    Command srun = start_ticking("srun -w n1,n2 -N2 ticker : -w n3 ticker", 3);
    const auto has_side_step = [] {
        return output_of("squeue --steps --format %j").contains("sdebug-agent");
    };
    afterwards("n2", "pkill -CONT -x slurmd");
    on_node("n2", "pkill -STOP -x slurmd");
    EXPECT_THAT(run("sdebug ranks --timeout 4").err, HasSubstr("rank 1: n2 did not answer"));
    on_node("n2", "pkill -CONT -x slurmd");
    EXPECT_TRUE(eventually(std::not_fn(has_side_step)));

    Command shell = start("LD_PRELOAD=libm.so.6 sdebug shell");
    shell.type("ranks\n");
    shell.await_out("ticker");
    EXPECT_EQ(on_node("n1", "grep -z ^LD_PRELOAD /proc/$(pgrep -x sdebug-agent)/environ | tr -d '\\0'"),
              "LD_PRELOAD=libm.so.6");
    output_of("pkill -TERM -f '^srun .*sdebug-agen[t]'");
    EXPECT_TRUE(eventually(std::not_fn(has_side_step)));

    output_of("touch finish");
    const Outcome outcome = srun.finish();
    EXPECT_EQ(count_of(outcome.out, "finished"), 3) << outcome;
    EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST_F(SideStep, GdbOutlastsThousandsOfPacketsBesideIdleAgentsAndEndsCleanlyIfOneDies) {
    Command srun = start_ticking("srun -N2 ticker", 2);
    Gdb gdb("sdebug gdb --ranks 0");
    gdb.ask("break exit");
    EXPECT_THAT(
        gdb.ask(
            "python [gdb.execute('maint packet qC', to_string=True) for _ in range(3000)]; print('done')"),
        HasSubstr("done"));
    gdb.process.type("continue\n");
    gdb.process.await_out("Continuing");
    on_node("n2", "pkill -KILL -x sdebug-agent");
    gdb.process.await_out("ending the session, because the agent on n2 has gone");
    gdb.process.await_out("(gdb) ");
    gdb.process.finish();
    output_of("touch finish");
    EXPECT_EQ(srun.finish().status, 0);
}

TEST_F(SideStep, GdbGoesOnWhenAnotherNodeIsTooSlowToContinueItsRanks) {
    Command srun = start_ticking("srun -N2 ticker", 2);
    replace_agent(to_lines("n2", encode<AgentMessage>(Answer{Done{}, {}, {}, 1})), "cat >/dev/null");
    Gdb gdb("sdebug gdb --ranks 0 --timeout 3");
    gdb.process.await_out("rank 1 may still be stopped: n2 did not answer in 3 s");
    EXPECT_THAT(gdb.ask("backtrace"), HasSubstr("in main"));
    EXPECT_EQ(gdb.process.finish().status, 0);
}

}  // namespace

}  // namespace debugger_stop::testing
