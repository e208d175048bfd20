#pragma once

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/model/missing.hpp"
#include "debugger_stop/model/step_parts.hpp"
#include "sdebug/target/step_name.hpp"

namespace debugger_stop {

/// The ranks of a launcher, as the agents have found them.
struct Launch {
    std::uint32_t size = 0;
    std::string program;
    Missing unfound;  ///< The ranks that no process has, or that several claim.
};

/// The step that a command works on, or the launch.
struct Target {
    StepId id;
    std::vector<StepPart> parts;        ///< All its components, or the one that was named.
    std::vector<StepPart> other_parts;  ///< The rest.

    std::string tag;               ///< That was asked for, or that tells a launch from the step's others.
    std::optional<Launch> launch;  ///< Then `parts` are the steps that have its ranks.

    /// The other steps in which a launch of this one may have ranks, as an mpirun has in its own and in its
    /// daemons'.
    std::vector<Target> related;
    bool stands_for_related = false;  ///< Their launches are meant too.

    std::string name() const { return launch_name(id, tag); }

    /// Whether its tasks are so unlikely to be the ranks that it is best to look first.
    bool expects_launcher() const;
    /// Whether it is known which processes are the ranks.
    bool is_settled() const { return parts.front().resolver.kind != RankResolver::Kind::unknown; }
    Target as_tasks() const;

    RankSet ranks() const;
    Target whole_step() const;
    /// Asks Slurm anew.
    bool has_ended() const;
};

/// Finding out whether a step is stopped takes a side step.
inline constexpr std::size_t most_steps_to_probe = 16;

/// Lists them, each under a name that STEP accepts. `situation` is such as "running".
Error ambiguity(const std::vector<Target>& targets, std::string_view situation);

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
