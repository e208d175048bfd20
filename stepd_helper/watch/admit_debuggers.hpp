#pragma once

#include <sys/types.h>

namespace debugger_stop {

enum class FirstStop { after_fork, after_exec };

/// Has a tracee call prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY). The plugin does that for a task, so that Yama
/// admits its owner's debuggers, but children do not inherit it. Leaves the tracee in a ptrace-stop, as it
/// was. Returns false if it was killed meanwhile.
bool admit_debuggers(pid_t tracee, FirstStop stop);

}  // namespace debugger_stop
