#pragma once

#include "debugger_stop/model/step_parts.hpp"
#include "sdebug/commands/invocation.hpp"

namespace debugger_stop {

/// The step that a command works on.
struct Target {
    StepId id;
    std::vector<StepPart> parts;        ///< All its components, or the one that was named.
    std::vector<StepPart> other_parts;  ///< The rest.

    RankSet ranks() const;
    Target whole_step() const;
    /// Asks Slurm anew.
    bool has_ended() const;
};

/// Finds the step that the user means, waiting for it if asked to. Throws an error that says why there is
/// none. root becomes the job's owner here.
Target choose_target(const Invocation& invocation);

/// The running allocations that `name` stands for. Throws like choose_target.
std::vector<slurm::Job> running_allocations(const StepName& name);

/// The job that this process runs in, if any.
std::optional<StepName> current_allocation();

}  // namespace debugger_stop
