// The environment that a task is about to get. These run in the task itself, once it is the user's.
#pragma once

#include "spank/starter_api.hpp"

namespace debugger_stop {

char** environment_of_task(spank_t spank);

/// The options that a batch script or salloc's shell has in its variables. None in any other step.
OptionValues options_of_script(spank_t spank);

void preload_recorder(spank_t spank);

}  // namespace debugger_stop
