// What the starter reads from and does to the srun that it lives in.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "debugger_stop/model/member.hpp"
#include "spank/mpir.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {

/// What srun is about to start.
struct Spawn {
    StepId step;
    std::size_t rank_count = 0;
    std::string nodes;        ///< As a folded list.
    bool tool_waits = false;  ///< MPIR_being_debugged was set, and the plugin has cleared it for the launch.
};

namespace srun {

/// Covers all components of a heterogeneous step. Valid in slurm_spank_local_user_init.
Spawn describe_spawn(std::uint32_t step, bool tool_waits);

/// Whether every node has forked its tasks. srun has then filled its table, and writes to it no more.
bool has_launched();

/// srun frees this without telling any hook. Use it only after has_launched(), and while the step lives.
std::span<MPIR_PROCDESC> table();

/// With mpir_use_nodeaddr, srun leaves out the host of a node whose NodeName is not its host name.
void fill_missing_hosts(StepId step);

/// The debugger that is attached to srun, or 0.
pid_t tracer();

/// Has srun kill the step, in all its components.
void end_step();

}  // namespace srun
}  // namespace debugger_stop
