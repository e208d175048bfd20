#pragma once

#include "sdebug/agent/node_step.hpp"
#include "sdebug/agent/source_caches.hpp"

namespace debugger_stop {

/// The values of some expressions on a node's ranks.
Values read_values(NodeStep& step, const ReadValues& question, SourceCaches& caches);
Answer read_core_values(const ReadCoreValues& question, SourceCaches& caches);

}  // namespace debugger_stop
