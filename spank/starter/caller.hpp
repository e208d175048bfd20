// Programs that run srun for daemons of their own, which inherit the variables that were meant for the ranks.
#pragma once

#include <optional>

#include "debugger_stop/protocol/contact.hpp"
#include "spank/starter_api.hpp"

namespace debugger_stop {

/// If an mpirun has started this srun for its daemons, gives the way to the coordinator of its ranks. That is
/// the job's, or else one that this starts. Throws if there can be none.
std::optional<Contact> contact_for_daemons(const OptionValues& request);

/// Whether a tool that is attached to another srun has started this one, which is how tools launch their
/// daemons.
bool is_started_by_a_tool();

}  // namespace debugger_stop
