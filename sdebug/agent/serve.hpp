#pragma once

#include "debugger_stop/protocol/agent.hpp"

namespace debugger_stop {

/// The agent's side of protocol/agent.hpp. It answers `first`, and then each further request until its input
/// ends.
void serve_sdebug(const Request& first);

}  // namespace debugger_stop
