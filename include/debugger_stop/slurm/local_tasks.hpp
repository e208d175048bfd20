#pragma once

#include <sys/types.h>

#include "debugger_stop/slurm/api.hpp"

namespace debugger_stop::slurm {

struct LocalTask {
    Task task{};
    pid_t pid = 0;  ///< Negative until slurmstepd has forked it.
};

/// The living tasks of a step on this node, which goes by the name `node`. Throws if slurmstepd cannot be
/// asked.
///
/// `scontrol listpids` asks the same on the same socket. But it takes longer than all the rest of a command,
/// and tells only in English that the step has ended here.
std::vector<LocalTask> local_tasks(const std::string& node, StepId step);

/// The processes that a step has on this node, such as those that pam_slurm_adopt has put into the extern
/// step.
std::vector<pid_t> local_processes(const std::string& node, StepId step);

}  // namespace debugger_stop::slurm
