#pragma once

#include "sdebug/commands/invocation.hpp"

namespace debugger_stop {

/// `print --from`. A rank with a core can give any value, and one without only the variables of its saved
/// frames.
Snapshot saved_values(const Invocation& invocation);

}  // namespace debugger_stop
