#pragma once

#include <cstdint>
#include <string_view>

namespace debugger_stop {

/// The line of the instruction that is `offset` bytes into a code object, by that object's table in the form
/// of Python 3.`minor`. 0 if the instruction has no line.
int python_line_at(int minor, std::string_view table, int first_line, std::int64_t offset);

}  // namespace debugger_stop
