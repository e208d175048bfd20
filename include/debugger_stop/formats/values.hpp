// The forms in which values are shown: by `sdebug print`, and beside the frames of a stack.
#pragma once

#include <span>

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

std::string values_text(const Snapshot& snapshot);
std::string values_json(const Snapshot& snapshot);

/// "0.5", or "0.5 to 31.5 on ranks 0-16,18-31; nan on rank 17". Safe for a terminal.
std::string values_in_one_line(std::span<const ValueGroup> groups);

}  // namespace debugger_stop
