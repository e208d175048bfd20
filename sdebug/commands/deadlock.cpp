#include "debugger_stop/formats/deadlock.hpp"

#include <thread>

#include "sdebug/commands/looks.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/saved/saved_snapshot.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {

namespace {

Snapshot look_for_deadlock(const Invocation& invocation) {
    const auto connection = connect_to_chosen_step(invocation);
    Snapshot snapshot = read_operations(*connection, invocation, true);
    if (auto deadlocked = confirm_by_counts(*connection, invocation, snapshot)) {
        snapshot = std::move(*deadlocked);
    } else if (!snapshot.activities.ranks.empty() && diagnose(snapshot).verdict != Verdict::none) {
        std::this_thread::sleep_for(time_to_arrive);
        snapshot = confirmed(snapshot, read_operations(*connection, invocation, true));
    }
    connection->name_frames(snapshot);
    return snapshot;
}

}  // namespace

ExitStatus run_deadlock(const Invocation& invocation) {
    const Snapshot snapshot = invocation.from
                                  ? SavedSnapshot(invocation, {.processes = false, .profiles = false}).facts
                                  : look_for_deadlock(invocation);

    const Diagnosis diagnosis = diagnose(snapshot);
    const auto format = invocation.format == Format::json  ? deadlock_json
                        : invocation.format == Format::dot ? deadlock_dot
                                                           : deadlock_text;
    print(format(snapshot, diagnosis));
    return conclude(snapshot);
}

}  // namespace debugger_stop
