#pragma once

#include "sdebug/commands/invocation.hpp"
#include "sdebug/transport/connection.hpp"

namespace debugger_stop {

/// All that a snapshot has but its cores, named. The culprits' frames have their variables.
Snapshot gather_facts(Connection& connection, const Invocation& invocation);

/// What srun has seen for its report, with what only a later look can tell. `later` may lack any part.
Snapshot combined(Snapshot report, Snapshot later);

}  // namespace debugger_stop
