#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/base/fields.hpp"

namespace debugger_stop {

/// Where ranks are to stop: at a function, or at a line of a file.
struct BreakpointSpec {
    std::string name;  ///< Of the function or the file. Empty for no place at all.
    int line = 0;      ///< 0 for a function.
    std::string condition;
    WIRE_FIELDS(name, line, condition)

    /// Takes "solve", "solver::step" or "heat.c:11". Throws if it is none of those.
    static BreakpointSpec parse(std::string_view location);

    bool empty() const { return name.empty(); }
    bool is_line() const { return line > 0; }

    /// As parse() takes it.
    std::string location() const;
};

}  // namespace debugger_stop
