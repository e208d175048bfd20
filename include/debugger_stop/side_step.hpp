#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "debugger_stop/child.hpp"

namespace debugger_stop {

/// A step that runs one task on each of some nodes of a job, beside whatever the job is doing there.
struct SideStep {
    std::uint32_t job = 0;        ///< The leader, in a heterogeneous job.
    std::uint32_t het_group = 0;  ///< The component that has these nodes.
    std::vector<std::string> nodes;
    std::string name;
    std::vector<std::string> srun_options;
    std::vector<std::string> command;

    /// How to start it with the given srun. It never waits for resources, and no inherited SLURM_ or SRUN_
    /// variable bends it, our own options included.
    Child::Options launcher(const std::string& srun) const;
};

}  // namespace debugger_stop
