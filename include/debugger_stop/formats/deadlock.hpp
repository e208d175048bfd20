#pragma once

#include "debugger_stop/analysis/deadlock.hpp"

namespace debugger_stop {

/// The text and the drawing stay small, however many ranks there are. The JSON has everything, and its size
/// follows the number of ranks. `diagnosis` is that of `snapshot`.
std::string deadlock_text(const Snapshot& snapshot, const Diagnosis& diagnosis);
std::string deadlock_dot(const Snapshot& snapshot, const Diagnosis& diagnosis);
std::string deadlock_json(const Snapshot& snapshot, const Diagnosis& diagnosis);

}  // namespace debugger_stop
