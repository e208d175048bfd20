// What LibraryEvents reads from a process.
#pragma once

#include "sdebug/agent/gdb/library_events.hpp"

namespace debugger_stop {

/// Nothing for a static program, or before the loader has filled in DT_DEBUG.
std::optional<LibraryEvents::Loader> read_loader(pid_t process);

/// "START-END,..." for the read-only mappings of the program and its libraries.
std::string constant_ranges(pid_t process);

}  // namespace debugger_stop
