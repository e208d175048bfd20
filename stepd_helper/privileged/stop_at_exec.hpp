#pragma once

#include <functional>
#include <span>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {

/// Traces a task without disturbing it. With `dies_with_us`, it can never run unstopped.
void seize_until_exec(const Process& task, bool dies_with_us);

/// Waits until each seized task has executed a program or has ended. Leaves it untraced, with a SIGSTOP that
/// takes effect before its first instruction. Calls `tick` once a `period` meanwhile. SIGCHLD must be
/// blocked.
void stop_all_at_exec(std::span<const Process> tasks, Duration period, const std::function<void()>& tick);

}  // namespace debugger_stop
