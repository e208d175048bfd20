// How the plugin starts a coordinator, as the user: for a batch script or salloc's shell, or for an mpirun
// that has none above it.
//
//   debugger-stop-coordinator PID STEP SITE-TIMEOUT
//
// It takes the options from their variables, writes to the standard error that it inherits, and goes into the
// background at once. Then it follows the process PID.
#pragma once

namespace debugger_stop::coordinator {

/// The coordinator closes this when the process may go on.
inline constexpr int ready_pipe = 3;

/// The end of a pipe whose other end the process closes when it executes its script; or /dev/null if it runs
/// already.
inline constexpr int exec_pipe = 4;

}  // namespace debugger_stop::coordinator
