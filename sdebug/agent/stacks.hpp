#pragma once

#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "debugger_stop/inspect/variables/variable_reader.hpp"
#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

/// The stacks of a node's ranks. `variables` is needed if the question is for those.
Stacks take_stacks(NodeStep& step, const TakeStacks& question, BinaryCache& binaries,
                   VariableReader* variables = nullptr);

}  // namespace debugger_stop
