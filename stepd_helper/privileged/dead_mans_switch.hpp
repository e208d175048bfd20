#pragma once

namespace debugger_stop {

/// Sees to it that this process never stays stopped: within 10 s it is continued, and within 20 s it is
/// killed.
///
/// Its user can stop the helper. Only a tracer can reap its dead tracees, so slurmstepd would then wait for
/// them for ever, and with proctrack/cgroup Slurm does not count the helper among the processes that it must
/// kill.
///
/// Starts a thread. Capabilities belong to threads, so call this only once they are dropped.
void arm_dead_mans_switch();

}  // namespace debugger_stop
