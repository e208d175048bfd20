#pragma once

#include "spank/site.hpp"
#include "spank/spank.hpp"

namespace debugger_stop {

/// In a task that is about to execute a batch script or salloc's shell, and is the user's already. Starts a
/// coordinator, and waits until that is ready. A failure costs only a message.
void start_coordinator(spank_t spank, const Site& site);

}  // namespace debugger_stop
