#include <algorithm>
#include <thread>

#include "debugger_stop/formats/explanation.hpp"
#include "sdebug/commands/looks.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/saved/saved_snapshot.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {
namespace {

Snapshot look_at_step(const Invocation& invocation) {
    const auto connection = connect_to_chosen_step(invocation);
    Snapshot snapshot = look_for_verdict(*connection, invocation);
    connection->name_frames(snapshot);
    return snapshot;
}

}  // namespace

ExitStatus run_why(const Invocation& invocation) {
    const Snapshot snapshot =
        invocation.from ? SavedSnapshot(invocation, {.processes = false}).facts : look_at_step(invocation);
    if (snapshot.activities.ranks.empty() && snapshot.exited.empty() && snapshot.report.empty() &&
        invocation.format == Format::text)
        return conclude(snapshot);
    print((invocation.format == Format::json ? explanation_json : explanation_text)(snapshot,
                                                                                    explain(snapshot)));
    const ExitStatus status = conclude(snapshot);
    return snapshot.report.empty() ? status : ExitStatus::done;
}

}  // namespace debugger_stop
