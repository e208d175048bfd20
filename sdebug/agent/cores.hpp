#pragma once

#include "debugger_stop/inspect/symbols/binary_cache.hpp"
#include "debugger_stop/protocol/agent.hpp"
#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

Cores write_cores(NodeStep& step, const WriteCores& question, BinaryCache& binaries);

}  // namespace debugger_stop
