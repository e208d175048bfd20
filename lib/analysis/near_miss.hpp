#pragma once

#include "debugger_stop/analysis/deadlock.hpp"

namespace debugger_stop {

/// Sets Waiter::near_miss. The waiters have their verdicts, and are in the order of their ranks.
void find_near_misses(std::vector<Waiter>& waiters, const Snapshot& snapshot);

}  // namespace debugger_stop
