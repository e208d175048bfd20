#pragma once

#include <vector>

#include "debugger_stop/slurm.hpp"

namespace debugger_stop {

/// One component of a step. Slurm numbers each component's tasks from 0; ranks run on through all of them.
struct StepPart {
    slurm::Job job;
    slurm::Step step;
    Rank first_rank = 0;

    /// Each node with its ranks.
    std::vector<slurm::NodeTasks> load_ranks() const;
};

/// The components of each running step of a job, which is given as all its allocations.
std::vector<std::vector<StepPart>> load_all_step_parts(const std::vector<slurm::Job>& allocations);

/// The components of one step. Empty if it is not running.
std::vector<StepPart> load_step_parts(const std::vector<slurm::Job>& allocations, std::uint32_t step);

}  // namespace debugger_stop
