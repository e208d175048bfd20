#pragma once

#include "debugger_stop/protocol/agent.hpp"

namespace debugger_stop {

/// What `sdebug doctor` checks on a compute node.
Findings check_node(const CheckNode& check);

}  // namespace debugger_stop
