// The checks of `sdebug doctor` that are the same on login and compute nodes.
#pragma once

#include "debugger_stop/protocol/agent.hpp"

namespace debugger_stop {

/// Asks this host's srun, because only Slurm knows which plugstack.conf it reads and which plugins it
/// accepts.
Finding check_plugin();

/// As opposed to one that root has made for the site.
bool is_a_users_installation();

/// Whether the kernel has pidfds.
Finding check_kernel();

Finding check_program(const std::string& name, std::string_view need);

}  // namespace debugger_stop
