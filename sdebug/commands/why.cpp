#include <algorithm>
#include <thread>

#include "debugger_stop/formats/explanation.hpp"
#include "sdebug/commands/looks.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {
namespace {

/// Samples the ranks between two looks at their operations.
Snapshot observe(Connection& connection, const Invocation& invocation, const Snapshot& first) {
    constexpr unsigned samples = 41;
    const auto earliest_end = std::chrono::steady_clock::now() + time_to_arrive;
    const Duration length = std::max<Duration>(invocation.observation, time_to_arrive);
    const Snapshot sampled = connection.ask(
        invocation.selection,
        TakeStacks{.samples = samples,
                   .budget = length + std::min<Duration>(invocation.timeout / 2, 2 * time_to_arrive),
                   .sample_interval = length / (samples - 1),
                   .with_stacks = false});
    std::this_thread::sleep_until(earliest_end);
    Snapshot snapshot = confirmed(first, read_operations(connection, invocation, true));
    snapshot.sampling = sampled.sampling;
    snapshot.missing.add(sampled.missing);
    return snapshot;
}

}  // namespace

ExitStatus run_why(const Invocation& invocation) {
    auto connection = connect_to_chosen_step(invocation);
    const Snapshot first = read_operations(*connection, invocation, true);
    if (first.activities.ranks.empty() && first.exited.empty() && invocation.format == Format::text)
        return conclude(first);
    // A rank that is not running may have crashed, which says more than the deadlock that follows.
    const bool all_run = std::ranges::none_of(first.activities.ranks, &RankActivity::is_stopped);
    auto deadlocked = all_run ? confirm_by_counts(*connection, invocation, first) : std::nullopt;
    Snapshot snapshot = deadlocked ? std::move(*deadlocked) : observe(*connection, invocation, first);
    connection->name_frames(snapshot);
    connection.reset();  // Printing may wait for a pager.

    print((invocation.format == Format::json ? explanation_json : explanation_text)(snapshot,
                                                                                    explain(snapshot)));
    return conclude(snapshot);
}

}  // namespace debugger_stop
