#include "sdebug/commands/looks.hpp"

#include "debugger_stop/analysis/deadlock.hpp"
#include "debugger_stop/analysis/reconcile.hpp"

namespace debugger_stop {
namespace {

bool is_deadlocked_by_counts(const Snapshot& snapshot) {
    const Diagnosis diagnosis = diagnose(snapshot);
    return diagnosis.verdict == Verdict::deadlock && !diagnosis.rests_on_time;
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

}  // namespace debugger_stop
