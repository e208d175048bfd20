#include "debugger_stop/slurm/side_step.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "debugger_stop/slurm/api.hpp"

namespace debugger_stop {
namespace {

bool affects_srun(std::string_view variable) {
    const auto starts_with = [&](std::string_view prefix) { return variable.starts_with(prefix); };
    constexpr std::array finds_the_cluster{"SLURM_CONF=", "SLURM_CONF_SERVER=", "SLURM_JWT=", "SLURM_SACK_"};
    constexpr std::array describes_a_step{"SLURM", "SRUN_", "SINFO_", "_SLURM_SPANK_",
                                          "PMI_",  "PMIX_", "PYXIS_"};
    return std::ranges::any_of(describes_a_step, starts_with) &&
           std::ranges::none_of(finds_the_cluster, starts_with);
}

/// Last, because AddressSanitizer must come first.
void preload(std::vector<std::string>& environment, const std::string& library) {
    constexpr std::string_view prefix = "LD_PRELOAD=";
    const auto others = std::ranges::find_if(
        environment, [&](std::string_view variable) { return variable.starts_with(prefix); });
    if (others == environment.end()) return environment.push_back(fmt::format("{}{}", prefix, library));
    *others += ':' + library;
}

}  // namespace

std::vector<std::string> environment_for_srun() {
    std::vector<std::string> environment;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        if (!affects_srun(*variable)) environment.emplace_back(*variable);
    }
    return environment;
}

Child::Options SideStep::launcher(const std::string& srun, const std::string& plugin_folder) const {
    Child::Options options;
    auto& arguments = options.arguments;
    arguments = {srun,
                 "--quiet",
                 "--job-name=" + name,
                 "--nodelist=" + slurm::fold_hosts(nodes),
                 fmt::format("--nodes={}", nodes.size()),
                 fmt::format("--ntasks={}", nodes.size())};
    arguments.insert(arguments.end(), {"--ntasks-per-node=1", "--mpi=none", "--kill-on-bad-exit=0",
                                       "--wait=0", "--resv-ports=0"});
    if (slurm::steps_take_a_vni()) arguments.emplace_back("--network=no_vni");
    if (job) {
        arguments.insert(arguments.end(),
                         {fmt::format("--jobid={}", job->leader), "--overlap", "--whole", "--mem=0"});
        if (job->het_group) arguments.push_back(fmt::format("--het-group={}", *job->het_group));
    }
    arguments.insert(arguments.end(), srun_options.begin(), srun_options.end());
    arguments.insert(arguments.end(), command.begin(), command.end());

    options.environment = environment_for_srun();
    if (job && job->het_group) preload(*options.environment, plugin_folder + "libspare-the-job.so");
    return options;
}

}  // namespace debugger_stop
