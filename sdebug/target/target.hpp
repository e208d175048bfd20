#pragma once

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/model/step_parts.hpp"
#include "sdebug/target/step_name.hpp"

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

/// There is no such step, but there may be one later.
class NotYet : public Error {
public:
    using Error::Error;
};

/// The running steps that `given` can mean, or without it those of the current allocation or the user. Throws
/// an error that says why there is none. root becomes the job's owner here.
std::vector<Target> candidates(const std::optional<StepName>& given);

/// The running allocations that `name` stands for. Throws like candidates.
std::vector<slurm::Job> running_allocations(const StepName& name);

/// The job that this process runs in, if any.
std::optional<StepName> current_allocation();

}  // namespace debugger_stop
