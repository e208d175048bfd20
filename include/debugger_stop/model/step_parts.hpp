#pragma once

#include <vector>

#include "debugger_stop/model/member.hpp"
#include "debugger_stop/slurm/api.hpp"

namespace debugger_stop {

/// Tells an agent which processes are which ranks, in one component of a step. Nothing else turns a Task into
/// a Rank.
struct RankResolver {
    enum class Kind : std::uint8_t {
        unknown,  ///< The tasks, unless there turns out to be a launcher with ranks beneath one.
        tasks,
        launched,  ///< Those of `launch`.
    };

    Rank first_rank = 0;
    Kind kind = Kind::unknown;
    std::string launch;  ///< A RankClaim's.
    /// An extern step has no tasks, so each of these nodes counts as one.
    std::vector<std::string> extern_nodes;
    WIRE_FIELDS(first_rank, kind, launch, extern_nodes)

    Rank rank_of(slurm::Task task) const { return first_rank + static_cast<Rank>(task); }
};

/// Some ranks, and the node that they are on.
struct Placement {
    std::string node;
    RankSet ranks;
    WIRE_FIELDS(node, ranks)
};

/// One component of a step.
struct StepPart {
    slurm::Job job;
    slurm::Step step;
    RankResolver resolver;
    std::vector<Placement> placements;  ///< Empty until they are known.

    RankSet ranks() const;  ///< Of its tasks.
    /// Asks Slurm for the ranks of each node.
    std::vector<Placement> load_placements() const;
};

/// The components of each running step of a job, which is given as all its allocations.
std::vector<std::vector<StepPart>> load_all_step_parts(const std::vector<slurm::Job>& allocations);

/// The components of one step. Empty if it is not running.
std::vector<StepPart> load_step_parts(const std::vector<slurm::Job>& allocations, std::uint32_t step);

}  // namespace debugger_stop
