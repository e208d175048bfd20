#pragma once

#include <sys/types.h>

#include <optional>

#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/slurm/step_id.hpp"

namespace debugger_stop {

/// Starts a helper as our own user, and gives the socket on which we are its starter. `task` is a process of
/// ours that it is to treat as a task. Without one, it expects Adopt.
Fd start_unprivileged_helper(StepId step, std::optional<pid_t> task = {});

}  // namespace debugger_stop
