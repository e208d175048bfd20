#include "sdebug/commands/looks.hpp"

#include <algorithm>
#include <thread>

#include "debugger_stop/analysis/deadlock.hpp"
#include "debugger_stop/analysis/reconcile.hpp"

namespace debugger_stop {
namespace {

bool is_deadlocked_by_counts(const Snapshot& snapshot) {
    const Diagnosis diagnosis = diagnose(snapshot);
    return diagnosis.verdict == Verdict::deadlock && !diagnosis.rests_on_time;
}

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

Snapshot read_operations(Connection& connection, const Invocation& invocation, bool with_calls) {
    Snapshot snapshot =
        connection.ask(invocation.selection, ReadOperations{with_calls, invocation.timeout / 6});
    reconcile(snapshot);
    return snapshot;
}

std::optional<Snapshot> confirm_by_counts(Connection& connection, const Invocation& invocation,
                                          const Snapshot& first) {
    if (!is_deadlocked_by_counts(first)) return std::nullopt;
    Snapshot second = confirmed(first, read_operations(connection, invocation, true));
    return is_deadlocked_by_counts(second) ? std::optional(std::move(second)) : std::nullopt;
}

Snapshot look_for_verdict(Connection& connection, const Invocation& invocation) {
    Snapshot first = read_operations(connection, invocation, true);
    if (first.activities.ranks.empty() && first.exited.empty()) return first;

    // A rank that is not running may have crashed, which says more than the deadlock that follows.
    const bool all_run = std::ranges::none_of(first.activities.ranks, &RankActivity::is_stopped);
    auto deadlocked = all_run ? confirm_by_counts(connection, invocation, first) : std::nullopt;
    return deadlocked ? std::move(*deadlocked) : observe(connection, invocation, first);
}

}  // namespace debugger_stop
