#include "debugger_stop/formats/table.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/saved/saved_snapshot.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {

ExitStatus run_ranks(const Invocation& invocation) {
    const Snapshot snapshot =
        invocation.from ? SavedSnapshot(invocation, {.activities = false, .profiles = false}).table()
                        : connect_to_chosen_step(invocation)->ask(invocation.selection, ListRanks{});
    invocation.format == Format::json ? write_ranks_json(snapshot, print) : print(ranks_text(snapshot));
    return conclude(snapshot);
}

}  // namespace debugger_stop
