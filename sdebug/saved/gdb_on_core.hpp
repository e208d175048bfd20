#pragma once

#include "sdebug/commands/invocation.hpp"

namespace debugger_stop {

/// `gdb --from`: executes gdb on one rank's core. Nothing from the snapshot becomes a command or a script.
[[noreturn]] void become_gdb_on_core(const Invocation& invocation);

}  // namespace debugger_stop
