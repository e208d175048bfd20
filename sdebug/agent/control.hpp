// Listing, stopping and continuing.
#pragma once

#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

Listing list_ranks(NodeStep& step);
StateChange set_state(NodeStep& step, const SetState& question);

}  // namespace debugger_stop
