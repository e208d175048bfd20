#pragma once

#include <list>

#include "debugger_stop/os/child.hpp"
#include "spank/starter/module.hpp"

namespace debugger_stop {

/// A tool's own daemons, one on each node of the step. They run as a step of the same job, so that they get
/// the job's limits and Slurm's clean-up, and nothing of ours on the nodes runs a program that the user
/// chose.
class ToolDaemons {
public:
    explicit ToolDaemons(StepControl& control) : control_(control) {}

    /// Reports a failure, now or later, but never fails the step.
    void start(const std::vector<std::string>& command);
    void end();

private:
    struct Launcher {
        Child srun;
        std::optional<Watch> exit;
    };

    StepControl& control_;
    std::list<Launcher> launchers_;
};

}  // namespace debugger_stop
