// A ptrace-stop wakes a thread from its system call, and so does any signal to a tracee, even an ignored one.
// The kernel restarts most calls exactly. This is for the others, which signal(7) lists: a transfer that has
// moved some bytes returns short, and a few waits fail with EINTR.
#pragma once

#include <chrono>

#include "debugger_stop/os/system_call.hpp"

namespace debugger_stop {

/// Whether a thread that sleeps in this call can be paused without its program being able to tell.
bool restarts_exactly(pid_t thread, const SystemCall& call);

/// A wait that had failed with EINTR, and that we have made start again, with its full timeout.
struct RestartedWait {
    Registers interrupted;  ///< As they were, with EINTR.
    std::optional<std::chrono::nanoseconds> timeout;
    long result_at_timeout = 0;

    /// These two take the thread before it has entered the call again.
    void fail_with_eintr(pid_t thread) const;
    void time_out(pid_t thread) const;
};

/// Takes a tracee at a PTRACE_EVENT_STOP, or at the stop for `signal`. If that has cut its system call short,
/// the thread will finish the call when it is resumed, with or without a tracer.
///
/// A signal that the program does not ignore cuts the call as it always does, and also one that is being
/// finished.
std::optional<RestartedWait> resume_interrupted_call(pid_t thread, int signal);

}  // namespace debugger_stop
