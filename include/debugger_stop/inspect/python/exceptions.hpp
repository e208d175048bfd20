#pragma once

#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/inspect/python/python_process.hpp"

namespace debugger_stop {

// When an exception ends a script, the interpreter calls sys.excepthook. SystemExit does not come that way,
// so the built-in hook is on no healthy path. PyTorch's hook calls that one, as most do.

/// Where the built-in hook's code begins in an interpreter's file.
std::optional<Address> find_excepthook(Binary& interpreter);

struct PythonException {
    std::string type;
    std::string text;  ///< From its arguments, because no __str__ is run.
    PythonStack traceback;
};

/// For the main thread, as it enters the built-in hook with these registers. Nothing if the program has
/// called the hook itself or goes on after it, and for KeyboardInterrupt. Throws if it cannot be read.
std::optional<PythonException> find_uncaught_exception(const PythonProcess& python, pid_t thread,
                                                       const Registers& registers);

/// Notes in the main thread's stack an exception that the program is handling, as in a `finally`, or is
/// ending of. In the hook, the stack gets that one's traceback in place of the frames that have returned.
void note_exception(const PythonProcess& python, PythonStack& stack);

}  // namespace debugger_stop
