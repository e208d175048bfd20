// Keeping a thread still for a moment, so that its program cannot tell.
#pragma once

#include <functional>
#include <string>

#include "debugger_stop/os/processor.hpp"

namespace debugger_stop {

inline constexpr const char* in_deep_sleep = "it is in uninterruptible sleep";

inline constexpr const char* has_another_tracer = "another debugger has it";

using UseRegisters = std::function<void(const Registers&)>;

/// Keeps one thread in a ptrace-stop while it calls `look`. Returns why it could not, or nothing.
using Pause = std::function<std::string(pid_t thread, const UseRegisters& look)>;

/// The Pause for a thread that we do not trace. If we die meanwhile, it goes on as if nothing had happened.
/// SIGCHLD must be blocked.
std::string pause_by_attaching(pid_t thread, const UseRegisters& look);

/// A thread that did not stop in time stops later, and one that is killed meanwhile cannot end without us.
/// Call this now and then to let such threads go.
void release_late_threads();
bool has_late_threads();

}  // namespace debugger_stop
