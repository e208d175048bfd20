#pragma once

#include <sys/types.h>

namespace debugger_stop {

/// Has a tracee that is stopped at its exec event call prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY). The plugin
/// does that for a task, so that Yama admits its owner's debuggers, but a wrapper's children do not inherit
/// it. Leaves the tracee in a ptrace-stop, as it was. Returns false if it was killed meanwhile.
bool admit_debuggers(pid_t tracee);

}  // namespace debugger_stop
