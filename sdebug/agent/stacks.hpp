#pragma once

#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

/// The stacks of a node's ranks.
Stacks take_stacks(NodeStep& step, const TakeStacks& question, BinaryCache& binaries);

}  // namespace debugger_stop
