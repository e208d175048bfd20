// Many short steps with random options, tools and faults, beside another user's job.
// SOAK_STEPS and SOAK_SEED say how many, and which. The seed fixes the choices, though not how they race.

#include <map>
#include <random>
#include <thread>

#include "tests/cluster/cluster.hpp"

namespace debugger_stop::testing {
namespace {

const std::vector<std::string> option_choices{
    "",
    "--debugger-stop",
    "--debugger-stop --debugger-ranks=1",
    "--debugger-stop --debugger-timeout=1s",
    "--debugger-stop --debugger-crash",
    "--debugger-stop-at=main",
    "--debugger-stop-at=tick --debugger-program=ticker",
    "--debugger-stop --debugger-program=ticker",
    "--debugger-crash",
    "--debugger-hang=1s",
    "--debugger-crash=stop --debugger-hang=1s",
    "--debugger-proctable=table.json",
};
const std::vector<std::string> program_choices{"ticker", "sh -c 'ticker; true'"};
const std::string debugger = "gdb --program ticker -- -batch -ex 'break tick' -ex continue -ex continue";
const std::vector<std::string> tool_choices{"ranks", "stacks --samples 2", "deadlock", "continue", debugger};

enum Fault { no_fault, end_srun, kill_srun, kill_helper, kill_agent, kill_gdb, kill_node, cut_network };
constexpr std::array fault_names{"nothing",      "SIGTERM to srun", "SIGKILL to srun", "helper killed",
                                 "agent killed", "gdb killed",      "node reset",      "network cut"};
/// Slurm takes many seconds to get over the last two.
const std::initializer_list<double> fault_weights{10, 12, 12, 24, 18, 18, 3, 3};

unsigned number_in(const char* variable, unsigned otherwise) {
    const char* text = std::getenv(variable);
    return text != nullptr ? parse_number<unsigned>(text).value() : otherwise;
}

/// What could leak on the nodes that are never reset, and at home.
std::string inventory() {
    std::string found = output_of("ls -A /tmp /dev/shm ~ | grep -vxE 'finish|table.json'");
    for (const char* node : {"n1", "n3"})
        found += on_node(node,
                         "ls -A /tmp /dev/shm /run/slurmd | grep -v cred_state; ls /proc/$(pgrep -x "
                         "slurmd)/fd | wc -l; pgrep -c "
                         "slurmstepd; grep -c debugger-stop /proc/net/unix || true");
    return found;
}

std::string what_is_left() { return output_of("squeue --steps; ps -U user1 -o pid,ppid,stat,args", "root"); }

class Soak : public Cluster {
protected:
    template <typename Choices>
    const std::string& one_of(const Choices& choices) {
        return choices[random() % choices.size()];
    }

    void pause_up_to(unsigned milliseconds) {
        std::this_thread::sleep_for(std::chrono::milliseconds(random() % milliseconds));
    }

    /// Returns whether it found its victim.
    bool inflict(Fault fault, Command& srun, unsigned node) {
        const auto kill_on_any_node = [&](const char* name) {
            return run(fmt::format("on-node n{} pkill -KILL -U user1 -x {}", node, name), "root").status == 0;
        };
        switch (fault) {
            case no_fault: return true;
            case end_srun:
            case kill_srun:
                return srun.is_running() && (srun.signal(fault == end_srun ? SIGTERM : SIGKILL), true);
            case kill_helper: return kill_on_any_node("debugger-stop-h");
            case kill_agent: return kill_on_any_node("sdebug-agent");
            case kill_gdb: return run("pkill -KILL -U user1 -x gdb").status == 0;
            case kill_node: return run("start-node 2", "root").status == 0;
            case cut_network:
                output_of("ip link set n2 down", "root");
                pause_up_to(8000);
                return run("ip link set n2 up", "root").status == 0;
        }
        return false;
    }

    void run_step() {
        const auto fault = static_cast<Fault>(std::discrete_distribution(fault_weights)(random));
        const std::string options = one_of(option_choices);
        const std::string command =
            fmt::format("srun --immediate=50 -w n1,n2 -n4 {} {}", options, one_of(program_choices));
        const std::string tool = fault == kill_gdb ? debugger : one_of(tool_choices);
        SCOPED_TRACE(fmt::format("{}, sdebug {}, {}", command, tool, fault_names[fault]));

        output_of("rm -f finish");
        Command srun = start(command);
        const bool lets_it_launch = random() % 3 != 0 || fault == kill_agent || fault == kill_gdb;
        const auto has_launched = [&] {
            return !srun.is_running() || !(srun.so_far().out + srun.so_far().err).empty();
        };
        if (lets_it_launch) {
            EXPECT_TRUE(eventually(has_launched));
        }
        Command sdebug = start("sdebug " + tool.substr(0, tool.find(" --")) + " --timeout 5" +
                               tool.substr(std::min(tool.find(" --"), tool.size())));
        pause_up_to(fault == kill_gdb ? 400 : 100);
        const unsigned node = 1 + random() % 2;
        bool has_hit = inflict(fault, srun, node);
        while (!has_hit && sdebug.is_running()) has_hit = inflict(fault, srun, node);
        ++counts[has_hit ? fault_names[fault] : "no victim found"];

        // The user continues only what they asked to have stopped. All else must end by itself.
        output_of("touch finish");
        const bool asked_to_stop = options.contains("--debugger-stop");
        const auto has_ended = [&] {
            if (asked_to_stop && srun.is_running() && srun.so_far().err.contains("continue:"))
                run("sdebug continue --timeout 5");
            if (run("pgrep -U user1 --runstates R,S,D,T,t", "root").status == 0) return false;
            // An srun that is killed before its first task starts leaves its empty allocation, with or
            // without us.
            if (fault == kill_srun && !lets_it_launch) run("scancel --me");
            return run("squeue --me --noheader").out.empty();
        };
        // With or without us, an srun can wait many minutes for a node that has died.
        if (fault == kill_node && !eventually(has_ended, 10s)) {
            const auto none_is_stopped = [&] {
                return has_ended() || run("pgrep -U user1 --runstates T,t", "root").out.empty();
            };
            EXPECT_TRUE(eventually(none_is_stopped)) << srun.so_far() << sdebug.so_far() << what_is_left();
            srun.signal(SIGKILL);
            run("scancel --me");
            ++counts["jobs that were cancelled because srun waited for a dead node"];
        }
        ASSERT_TRUE(eventually(has_ended)) << srun.so_far() << sdebug.so_far() << what_is_left();
        const Outcome outcome = srun.finish();
        // A step that was to stop is ended if its helper dies too soon. Once gdb has lost its agent, a rank
        // may reach the breakpoint before that is out.
        const bool must_finish = fault == no_fault || fault == kill_gdb ||
                                 (fault == kill_helper && !asked_to_stop) ||
                                 (fault == kill_agent && tool != debugger);
        if (must_finish) {
            EXPECT_EQ(count_of(outcome.out, "ticking"), 4) << outcome << sdebug.finish();
            EXPECT_EQ(count_of(outcome.out, "finished"), 4) << outcome << sdebug.finish();
            EXPECT_EQ(outcome.status, 0) << outcome;
            if (has_hit && fault != no_fault) ++counts["steps that had the right output after a kill"];
        }
        ++counts[outcome.status == 0 ? "steps that ran to their end" : "steps that were ended"];
        if (fault == kill_node) {
            EXPECT_TRUE(eventually([] { return output_of("sinfo -h -n n2 -o %t") == "idle"; }));
        }
    }

    std::mt19937 random{number_in("SOAK_SEED", 1)};
    std::map<std::string, unsigned> counts;
};

TEST_F(Soak, LeavesNothingBehindAndSparesABystander) {
    Command bystander = start("srun -w n1,n3 -n4 ticker", "user2");
    for (int rank = 0; rank < 4; ++rank) bystander.await_out("ticking");
    const std::string before = inventory();

    for (unsigned step = 0; step < number_in("SOAK_STEPS", 20) && !HasFatalFailure(); ++step) run_step();

    EXPECT_TRUE(eventually([&] { return inventory() == before; })) << before << "\n-- is now\n"
                                                                   << inventory();
    // A slurmstepd that crashes does not log its end.
    const auto steps_that_say = [](const std::string& text) {
        return on_node("n1", R"(sed -n 's/.*\[\([0-9]*\.[0-9]*\)\] )" + text +
                                 ".*/\\1/p' /opt/sandbox/log/n1 | sort -u");
    };
    const std::string ended = steps_that_say(".*done with");
    const std::string traced = steps_that_say("debugger-stop: tracing");
    EXPECT_THAT(split(traced, "\n"), AllOf(Not(IsEmpty()), ::testing::IsSubsetOf(split(ended, "\n"))));
    EXPECT_THAT(output_of("grep -i drain /opt/sandbox/log/slurmctld || true", "root"), IsEmpty());

    output_of("touch finish", "user2");
    const Outcome outcome = bystander.finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(count_of(outcome.out, "finished"), 4);
    for (const auto& [what, count] : counts) std::printf("soak: %u %s\n", count, what.c_str());
}

}  // namespace
}  // namespace debugger_stop::testing
