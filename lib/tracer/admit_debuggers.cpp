#include "debugger_stop/tracer/admit_debuggers.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "debugger_stop/os/injected_call.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/ptrace.hpp"
#include "debugger_stop/os/wait_status.hpp"

namespace debugger_stop {
namespace {

/// Runs it to the next entry to or exit from a system call. Its end is left for the caller's loop to collect.
bool run_to_system_call(pid_t tracee) {
    for (int signal = 0; _PTRACE(PTRACE_SYSCALL, tracee, 0, signal) == 0;) {
        siginfo_t news{};
        if (waitid(P_PID, tracee, &news, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0) break;
        const WaitStatus status(news);
        if (status.kind() == WaitStatus::Kind::ended || status.event() == PTRACE_EVENT_EXIT) break;
        if (status.kind() == WaitStatus::Kind::call_stop) return true;
        signal = status.signal_to_pass();
    }
    return false;
}

bool start_prctl(pid_t tracee) {
    const auto registers = processor::read_registers(tracee);
    // A filter may answer an unexpected call with death.
    return registers && !ProcessStatus::of(tracee).has_seccomp_filter &&
           InjectedCall(tracee, *registers)
               .start({SYS_prctl, {PR_SET_PTRACER, PR_SET_PTRACER_ANY}}, SystemCall::in(*registers), 0);
}

}  // namespace

void admit_debuggers(pid_t tracee) { start_prctl(tracee); }

bool admit_debuggers_now(pid_t tracee) {
    if (!start_prctl(tracee)) return true;
    // The exit from execve, and the entry to and exit from prctl. No code of the job's runs, so this is
    // quick.
    for (int stop = 0; stop < 3; ++stop) {
        if (!run_to_system_call(tracee)) return false;
    }
    const auto registers = processor::read_registers(tracee);
    if (const auto injected = registers ? InjectedCall::progress_of(tracee, *registers) : std::nullopt)
        injected->abandon(tracee);
    _PTRACE(PTRACE_INTERRUPT, tracee, 0, 0);  // If we have run it through a SIGSTOP, this brings that back.
    return true;
}

}  // namespace debugger_stop
