#pragma once

#include <functional>
#include <string>

#include "debugger_stop/base/duration.hpp"

namespace debugger_stop {

struct ConfinedOutcome {
    std::string bytes;
    std::string failure;  ///< "crashed with SIGSEGV". Empty if the work was done.
    bool timed_out = false;
};

/// Runs code that may crash, loop, print or eat memory, in a child process with limits on time and memory.
ConfinedOutcome run_confined(const std::function<std::string()>& work, Duration limit);

}  // namespace debugger_stop
