#pragma once

#include <map>

#include "debugger_stop/inspect/symbols/address_space.hpp"

namespace debugger_stop {

bool runs_python(const AddressSpace& space);

/// Each thread's Python frames, outermost first, from py-spy, which does not pause the process. Empty if it
/// failed; nothing if it is not installed.
std::optional<std::map<pid_t, std::vector<Frame>>> python_frames(pid_t process);

}  // namespace debugger_stop
