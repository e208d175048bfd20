#pragma once

namespace debugger_stop::srun {

/// Whether a tool has a breakpoint in MPIR_Breakpoint, and so will hear of an event. One in hardware does not
/// show.
bool tool_awaits_events();

/// Calls MPIR_Breakpoint on srun's first thread, as srun itself does: LaunchMON ignores a breakpoint that any
/// other hits. Returns when it has returned.
void raise_event();

}  // namespace debugger_stop::srun
