// The one parser of sdebug's commands, for its own arguments and for the lines of its shell.
#pragma once

#include <functional>

#include "sdebug/commands/invocation.hpp"
#include "sdebug/commands/words.hpp"

namespace debugger_stop {

struct ParsedCommand {
    std::string name;  ///< Empty if it was only for help, which has been printed.
    ExitStatus (*run)(const Invocation&) = nullptr;  ///< Null for that, and for the shell's own commands.
    Invocation invocation;
};

/// Throws UsageError. `shell` has the settings of the shell that the words were typed at, if any.
ParsedCommand parse_command(Words arguments, const Invocation* shell = nullptr);

/// The options of one of the shell's commands, or all its commands if that is empty.
Words words_after(const std::string& command, const Invocation& shell);

/// Prints what the command throws, and gives the status for that.
ExitStatus reporting_errors(const std::function<ExitStatus()>& command);

}  // namespace debugger_stop
