#pragma once

#include "debugger_stop/os/system_call.hpp"

namespace debugger_stop {

/// The kernel withholds a setuid program's privileges when an unprivileged process traces its exec. This has
/// the process call execve again, with the same arguments, before it has done anything. Its tracer must
/// detach first. The kernel then grants the privileges afresh, to a process that nobody traces.
class RepeatedExec {
public:
    /// Takes a tracee at an exec's stop.
    explicit RepeatedExec(pid_t process);

    /// Whether the kernel has treated this exec as privileged, or does not let us see.
    static bool is_needed(pid_t process);

    /// If so, the process must be detached now. Until then, resume it with PTRACE_SYSCALL.
    bool is_ready() const { return stage_ == Stage::ready; }
    void at_call_stop();

private:
    /// The memory of a program that its user may not read is closed to us. So its first system call is
    /// replaced by a prctl that opens it, which any tracer of the user's own could do too.
    enum class Stage { leaving_exec, running, in_prctl, ready };

    void start_exec(const Registers& registers);

    pid_t process_;
    Address initial_stack_ = 0;
    Stage stage_ = Stage::leaving_exec;
};

}  // namespace debugger_stop
