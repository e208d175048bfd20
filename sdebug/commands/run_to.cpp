// sdebug continue --to, and sdebug next

#include <algorithm>
#include <csignal>
#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/run_outcomes.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/process.hpp"
#include "sdebug/commands/first_signal.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {
namespace {

/// If the agents' whole step is killed, nothing is left on the nodes to take their traps out. This has others
/// do it.
class TrapRescue {
public:
    TrapRescue(Connection& connection, Duration timeout)
        : connection_(connection), timeout_(timeout), settling_(connection.loop()) {
        connection.agents().set_debug_events({
            .on_message =
                [this](const AgentMessage& message) {
                    if (const auto* note = std::get_if<DebugTrap>(&message);
                        note != nullptr && !note->trap.sites.empty())
                        traps_.push_back(*note);
                },
            .on_gone = std::bind_front(&TrapRescue::note_lost_agents, this),
        });
    }
    TrapRescue(const TrapRescue&) = delete;
    ~TrapRescue() { connection_.agents().set_debug_events({}); }

    void await_end() {
        is_awaited_ = true;
        if (open_requests_ > 0) connection_.loop().run();
    }

private:
    /// srun names the nodes of a killed step one by one.
    void note_lost_agents(const std::vector<std::string>& nodes) {
        lost_nodes_.insert_range(nodes);
        if (settling_.is_set()) return;
        ++open_requests_;
        settling_.after(std::chrono::milliseconds(20),
                        [this] { remove_traps(std::exchange(lost_nodes_, {})); });
    }

    void remove_traps(const std::set<std::string>& nodes) {
        Selection selection{RankSet()};
        RemoveTraps removal;
        for (const Order& order : connection_.orders({}, Ping{})) {
            for (const auto& [node, ranks] : order.placements) {
                std::erase_if(traps_, [&](const DebugTrap& note) {
                    if (!nodes.contains(node) || !ranks.contains(note.member.rank)) return false;
                    selection.whole_ranks.insert(note.member.rank);
                    removal.traps.push_back({node, note.trap});
                    return true;
                });
            }
        }
        connection_.agents().start(
            connection_.orders(selection, removal), timeout_, [](const Placement&, const Answer&) {},
            [this](const Missing& lost) {
                for (const Gap& gap : lost.gaps())
                    warn(fmt::format("{} may still have breakpoints: {}", gap.ranks.described(),
                                     printable(gap.reason)));
                if (--open_requests_ == 0 && is_awaited_) connection_.loop().stop();
            });
    }

    Connection& connection_;
    Duration timeout_;
    std::vector<DebugTrap> traps_;
    std::set<std::string> lost_nodes_;
    Timer settling_;
    unsigned open_requests_ = 0;
    bool is_awaited_ = false;
};

/// Empty unless this host has the file.
std::string source_line_of(const Frame& frame) {
    if (frame.line <= 0) return "";
    const std::string text = read_source(frame.file);
    auto lines = text | std::views::split('\n') | std::views::drop(frame.line - 1);
    std::string line(lines.empty() ? "" : trim(std::string_view(lines.front())));
    std::ranges::replace(line, '\t', ' ');
    return line;
}

}  // namespace

ExitStatus run_to_destination(const Invocation& invocation) {
    const auto connection = connect_to_chosen_step(invocation);
    RunRanks question = invocation.run;
    question.limit = invocation.timeout;

    TrapRescue rescue(*connection, invocation.timeout);
    bool was_interrupted = false;
    const FirstSignal ctrl_c(connection->loop(), signal_set({SIGINT}), [&] {
        was_interrupted = true;
        connection->agents().send_to_all(Interrupt{});
    });
    Snapshot snapshot = connection->ask(invocation.selection, question);
    rescue.await_end();
    // The ranks may have run to the job's end, which takes the agents with it.
    if (!snapshot.missing.gaps().empty() && snapshot.run_outcomes.empty() && connection->target().has_ended())
        snapshot.exited.insert(std::exchange(snapshot.missing, {}).ranks());

    print(invocation.format == Format::json ? run_outcomes_json(snapshot)
                                            : run_outcomes_text(snapshot, source_line_of));
    const auto is_late = [](const RanksWithOutcome& part) {
        return part.outcome.kind == RunOutcome::Kind::not_arrived;
    };
    if (!was_interrupted && std::ranges::any_of(snapshot.run_outcomes, is_late))
        warn(fmt::format("the time is up after {}; --timeout gives the ranks longer{}",
                         format_duration(question.limit),
                         snapshot.chosen().size() < snapshot.rank_count
                             ? ", unless they wait for stopped ranks that were not chosen"
                             : ""));
    conclude(snapshot);
    const RankSet arrived = arrived_ranks(snapshot);
    return arrived == snapshot.chosen() ? ExitStatus::done
           : arrived.empty()            ? ExitStatus::failed
                                        : ExitStatus::partly_done;
}

}  // namespace debugger_stop
