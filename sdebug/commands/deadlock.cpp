#include "debugger_stop/formats/deadlock.hpp"

#include <thread>

#include "sdebug/commands/looks.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {

ExitStatus run_deadlock(const Invocation& invocation) {
    auto connection = connect_to_chosen_step(invocation);
    Snapshot snapshot = read_operations(*connection, invocation, true);
    if (auto deadlocked = confirm_by_counts(*connection, invocation, snapshot)) {
        snapshot = std::move(*deadlocked);
    } else if (!snapshot.activities.ranks.empty() && diagnose(snapshot).verdict != Verdict::none) {
        std::this_thread::sleep_for(time_to_arrive);
        snapshot = confirmed(snapshot, read_operations(*connection, invocation, true));
    }
    connection->name_frames(snapshot);
    connection.reset();  // Printing may wait for a pager.

    const Diagnosis diagnosis = diagnose(snapshot);
    const auto format = invocation.format == Format::json  ? deadlock_json
                        : invocation.format == Format::dot ? deadlock_dot
                                                           : deadlock_text;
    print(format(snapshot, diagnosis));
    return conclude(snapshot);
}

}  // namespace debugger_stop
