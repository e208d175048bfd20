#include "spank/starter/srun.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/step_parts.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/spank.hpp"

namespace debugger_stop::srun {

Spawn describe_spawn(std::uint32_t step, bool tool_waits) {
    // SPANK describes only one component. By now srun has put the whole step into its own environment.
    const char* job_text = std::getenv("SLURM_JOB_ID");
    const char* nodes = std::getenv("SLURM_NODELIST");
    const auto job = parse_number<std::uint32_t>(job_text != nullptr ? job_text : "");
    if (!job || nodes == nullptr || &MPIR_proctable_size == nullptr)
        throw Error("this srun does not describe its step");
    // --debugger-test sets the flag too, with no tool behind it.
    return {{*job, step}, static_cast<std::size_t>(MPIR_proctable_size), nodes, tool_waits && tracer() != 0};
}

bool has_launched() {
    const bool launched = MPIR_debug_state != MPIR_NULL;
    std::atomic_thread_fence(std::memory_order_acquire);
    return launched;
}

std::span<MPIR_PROCDESC> table() { return {MPIR_proctable, static_cast<std::size_t>(MPIR_proctable_size)}; }

void fill_missing_hosts(StepId step) {
    if (std::ranges::all_of(table(), [](const MPIR_PROCDESC& task) { return task.host_name != nullptr; }))
        return;
    for (const StepPart& part : load_step_parts(slurm::load_jobs(step.job), step.step)) {
        for (const auto& [node, ranks] : part.load_placements()) {
            const std::string address = slurm::node_address(node).value_or(node);
            for (const Rank rank : ranks.common(RankSet::first(table().size())).to_vector()) {
                char*& host = table()[rank].host_name;
                if (host == nullptr) host = slurm::duplicate_for_slurm(address.c_str());
            }
        }
    }
}

pid_t tracer() { return ProcessStatus::of(getpid()).tracer; }

void end_step() { kill(getpid(), slurm::signal_that_ends_a_step()); }

}  // namespace debugger_stop::srun

namespace debugger_stop::host {

void say(std::string_view line) { slurm_info("debugger-stop: %s", printable(line).c_str()); }

void report(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) slurm_spank_log("debugger-stop: %s", printable(line).c_str());
}

void complain(std::string_view line) { slurm_error("debugger-stop: %s", printable(line).c_str()); }

std::string installed_path(std::string_view from_plugin_folder) {
    Dl_info starter{};
    dladdr(reinterpret_cast<void*>(&installed_path), &starter);
    return folder_of(starter.dli_fname).append(from_plugin_folder);
}

}  // namespace debugger_stop::host
