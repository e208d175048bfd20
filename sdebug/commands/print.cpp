#include <algorithm>

#include "debugger_stop/formats/values.hpp"
#include "debugger_stop/os/process.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/saved/saved_values.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {

ExitStatus run_print(const Invocation& invocation) {
    Snapshot snapshot =
        invocation.from ? saved_values(invocation)
                        : connect_to_chosen_step(invocation)->ask(invocation.selection, invocation.values);
    snapshot.missing.add(snapshot.exited, has_exited_reason);
    snapshot.values.resize(invocation.values.expressions.size());
    for (std::size_t i = 0; i < snapshot.values.size(); ++i)
        snapshot.values[i].expression = invocation.values.expressions[i];
    print(invocation.format == Format::json ? values_json(snapshot) : values_text(snapshot));

    // A rank is missing as soon as it lacks one of the values.
    const ExitStatus status = conclude(snapshot);
    const bool has_any = std::ranges::any_of(
        snapshot.values, [](const ExpressionValues& values) { return !values.groups.empty(); });
    return status == ExitStatus::failed && has_any ? ExitStatus::partly_done : status;
}

}  // namespace debugger_stop
