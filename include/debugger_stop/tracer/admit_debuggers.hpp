// Under Yama's scope 1, only a process that has called prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY) admits its
// owner's debuggers. The plugin makes that call for a task, but children do not inherit it.
#pragma once

#include <sys/types.h>

namespace debugger_stop {

/// Takes a tracee at its first stop after a fork or an exec. It makes the call when it is resumed.
void admit_debuggers(pid_t tracee);

/// Takes a tracee at an exec's stop, and returns when it has made the call and is at its first instruction
/// again. Returns false if it was killed meanwhile.
bool admit_debuggers_now(pid_t tracee);

}  // namespace debugger_stop
