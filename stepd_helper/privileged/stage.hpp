#pragma once

#include <csignal>
#include <vector>

#include "debugger_stop/os/process.hpp"
#include "debugger_stop/protocol/contact.hpp"
#include "debugger_stop/slurm/step_id.hpp"

namespace debugger_stop {

/// What the privileged stage leaves to the second.
struct StoppedTasks {
    StepId step;
    std::vector<Process> tasks;  ///< Each is untraced, and has SIGSTOP pending or in effect, or has exited.
    Fd starter;                  ///< Has had our token and Hello. Nothing has been read from it.
    Contact::Token starter_token{};
    int signal_on_failure = SIGKILL;  ///< For the tasks, if we cannot go on.
};

/// Starts as root. When it returns, the process has no privilege and no trace.
StoppedTasks run_privileged_stage();

}  // namespace debugger_stop
