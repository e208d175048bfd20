#include "debugger_stop/formats/deadlock.hpp"

#include <thread>

#include "sdebug/commands/output.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {

ExitStatus run_deadlock(const Invocation& invocation) {
    /// A small message leaves no trace in its sender, so this is how long one may take to arrive.
    constexpr std::chrono::seconds between_looks(1);
    const ReadOperations question{true, invocation.timeout / 6};

    auto connection = connect_to_chosen_step(invocation);
    Snapshot snapshot = connection->ask(invocation.selection, question);
    if (!snapshot.activities.ranks.empty() && diagnose(snapshot).verdict != Verdict::none) {
        std::this_thread::sleep_for(between_looks);
        snapshot = confirmed(snapshot, connection->ask(invocation.selection, question));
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
