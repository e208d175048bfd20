#pragma once

#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

/// The stacks of a node's ranks.
Stacks take_stacks(NodeStep& step, const TakeStacks& question, BinaryCache& binaries);

/// Differs between two calls if any of the rank's processes has moved.
std::uint64_t progress_mark_of(NodeStep& step, const SelectedProcess& rank, StackCollector& collector,
                               BinaryCache& binaries);

}  // namespace debugger_stop
