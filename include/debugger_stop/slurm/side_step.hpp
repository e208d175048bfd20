#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/slurm/api.hpp"

namespace debugger_stop {

/// The names of our own steps, which are never what a user wants to debug.
inline constexpr std::string_view agent_step_name = "sdebug-agent";
inline constexpr std::string_view tool_daemon_step_name = "tool-daemon";

/// Our environment, without the variables that change what srun or sinfo does: Slurm's, pyxis's, and those of
/// our own options.
std::vector<std::string> environment_for_srun();

/// A step that runs one task on each of some nodes of a job, beside whatever the job is doing there.
struct SideStep {
    std::optional<slurm::Job> job;  ///< Without one, srun makes an allocation of its own.
    std::vector<std::string> nodes;
    std::string name;
    std::vector<std::string> srun_options;
    std::vector<std::string> command;

    /// How to start it with the given srun. Within a job, it never waits for resources. `plugin_folder` ends
    /// with a slash.
    Child::Options launcher(const std::string& srun, const std::string& plugin_folder) const;
};

}  // namespace debugger_stop
