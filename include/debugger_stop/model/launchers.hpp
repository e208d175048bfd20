// Programs that start ranks and number them by themselves: mpirun, its daemons, and torchrun.
//
// All ranks that one of them starts, on whichever nodes and in whichever steps, are one launch. A rank is a
// child of a launcher, and has its number in its environment.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/slurm/step_id.hpp"

namespace debugger_stop {

enum class Launcher { open_mpi, hydra, torchrun };

/// By a program's path or name.
std::optional<Launcher> launcher_named(std::string_view program);

/// Also knows torchrun by the arguments of its interpreter.
std::optional<Launcher> launcher_run_by(pid_t process);

/// Whether this is the program that an mpirun has srun start on each node.
bool is_launchers_daemon(std::string_view program);

/// Whether a rank that runs this has yet to execute its own program: it is Slurm's, or `sdebug run`.
bool precedes_the_program(std::string_view executable);

/// What a launcher has told a process about itself.
struct RankClaim {
    static constexpr std::uint32_t largest_size = 1 << 22;

    std::string launch;  ///< The same on every node, and different for each launch of a job.
    Rank rank = 0;
    std::uint32_t size = 0;

    bool operator==(const RankClaim&) const = default;
};

/// The process that has started a rank.
struct RanksParent {
    Launcher launcher{};
    std::string command_line;
    std::string host_and_pid;

    /// Nothing if the process is no launcher.
    static std::optional<RanksParent> of(pid_t process);

    /// Takes the environment of one of its children. Nothing if that is no rank.
    std::optional<RankClaim> claim_in(std::string_view environment) const;
};

/// Nothing unless the process is the child of a launcher, and a rank.
std::optional<RankClaim> claim_of(pid_t process);

/// Four letters and digits that tell the launches of one step apart.
std::string tag_of(std::string_view launch);

/// "12.0", or with a tag "12.batch:3fa1"
std::string launch_name(StepId step, std::string_view tag);

}  // namespace debugger_stop
