#include "spank/starter/srun.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "debugger_stop/error.hpp"
#include "debugger_stop/text.hpp"
#include "spank/spank.hpp"

namespace debugger_stop::srun {

Launch describe_launch(std::uint32_t step, bool tool_waits) {
    // SPANK describes only one component. By now srun has put the whole step into its own environment.
    const char* job_text = std::getenv("SLURM_JOB_ID");
    const char* nodes = std::getenv("SLURM_NODELIST");
    const auto job = parse_number<std::uint32_t>(job_text != nullptr ? job_text : "");
    if (!job || nodes == nullptr || &MPIR_proctable_size == nullptr)
        throw Error("this srun does not describe its step");
    return {{*job, step}, static_cast<std::size_t>(MPIR_proctable_size), nodes, tool_waits};
}

bool has_launched() {
    const bool launched = MPIR_debug_state != MPIR_NULL;
    std::atomic_thread_fence(std::memory_order_acquire);
    return launched;
}

std::span<MPIR_PROCDESC> table() { return {MPIR_proctable, static_cast<std::size_t>(MPIR_proctable_size)}; }

void end_step() { kill(getpid(), SIGTERM); }

std::string host_name() {
    utsname system{};
    uname(&system);
    return system.nodename;
}

void say(std::string_view line) { slurm_info("debugger-stop: %s", printable(line).c_str()); }

void complain(std::string_view line) { slurm_error("debugger-stop: %s", printable(line).c_str()); }

}  // namespace debugger_stop::srun
