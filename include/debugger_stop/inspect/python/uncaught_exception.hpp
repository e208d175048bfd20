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

struct UncaughtException {
    std::string type;
    std::string text;           ///< From its arguments, because no __str__ is run.
    std::vector<Frame> frames;  ///< Its traceback, outermost first.

    /// For the main thread, as it enters the built-in hook with these registers and frames. Nothing if the
    /// program has called the hook itself or goes on after it, and for KeyboardInterrupt.
    /// Throws if it cannot be read.
    static std::optional<UncaughtException> read(const PythonProcess& python, const PythonStack& stack,
                                                 const Registers& registers);
};

}  // namespace debugger_stop
