#include "debugger_stop/formats/queues.hpp"

#include "debugger_stop/os/process.hpp"
#include "sdebug/commands/looks.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/saved/saved_snapshot.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {

ExitStatus run_queues(const Invocation& invocation) {
    Snapshot snapshot = invocation.from
                            ? SavedSnapshot(invocation, {.processes = false, .profiles = false}).facts
                            : read_operations(*connect_to_chosen_step(invocation), invocation, false);
    snapshot.missing.add(snapshot.exited, has_exited_reason);
    print(invocation.format == Format::json ? queues_json(snapshot) : queues_text(snapshot));

    const ExitStatus status = conclude(snapshot);
    const RankSet readable = ranks_with_queues(snapshot);
    return readable.empty()                ? ExitStatus::failed
           : readable != snapshot.chosen() ? ExitStatus::partly_done
                                           : status;
}

}  // namespace debugger_stop
