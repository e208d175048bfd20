// What all commands' output has in common.
#pragma once

#include <string>

#include "debugger_stop/model/snapshot.hpp"
#include "sdebug/commands/invocation.hpp"

namespace debugger_stop {

/// Writes to standard output, or throws. If the reader has gone, as `head` does, the program ends quietly.
void print(std::string_view text);

/// "sdebug: <line>" on standard error.
void warn(std::string_view line);

/// The text of a file that debug information names. Empty unless this host has it.
std::string read_source(const std::string& path);

/// Names on standard error what is missing or has no names, and says how much of the work was done.
ExitStatus conclude(const Snapshot& snapshot);

}  // namespace debugger_stop
