#include "stepd_helper/watch/downfall.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "debugger_stop/process.hpp"
#include "debugger_stop/ptrace.hpp"
#include "debugger_stop/wait_status.hpp"

namespace debugger_stop {

std::optional<Downfall> DownfallDetector::at_signal(pid_t thread, int signal) {
    if (signal != SIGSEGV && signal != SIGBUS && signal != SIGFPE && signal != SIGILL && signal != SIGABRT)
        return std::nullopt;
    siginfo_t info{};
    _PTRACE(PTRACE_GETSIGINFO, thread, 0, &info);
    const auto registers = processor::read_registers(thread);
    const auto status = ProcessStatus::read(thread);
    if (!registers || !status || status->ignored.has(signal)) return std::nullopt;

    const bool has_address = info.si_code > 0 && info.si_code != SI_KERNEL;
    const Downfall::Fault fault{
        signal, has_address ? std::optional(reinterpret_cast<Address>(info.si_addr)) : std::nullopt,
        registers->pc, *registers->values[processor::stack_pointer]};
    if (!status->caught.has(signal)) return Downfall{Downfall::Kind::signal, fault, 0, handled_by(thread)};
    handled_[thread] = fault;
    return std::nullopt;
}

std::optional<Downfall> DownfallDetector::at_exit(pid_t thread, int wait_status) const {
    // When two threads fault, the first one's handler may remove itself just as the second is to enter it.
    if (const auto fault = handled_by(thread);
        fault && WaitStatus(wait_status).fatal_signal() == fault->signal) {
        const auto registers = processor::read_registers(thread);
        if (registers && registers->pc == fault->pc) return Downfall{Downfall::Kind::killed, *fault};
    }
    if (!WIFEXITED(wait_status) || WEXITSTATUS(wait_status) == 0) return std::nullopt;
    // Every thread of the process stops with this status, but only one of them asked for it.
    if (system_call_of(thread) != SYS_exit_group) return std::nullopt;
    return Downfall{Downfall::Kind::exit, {}, WEXITSTATUS(wait_status), handled_by(thread)};
}

std::optional<Downfall::Fault> DownfallDetector::handled_by(pid_t thread) const {
    const auto found = handled_.find(thread);
    return found != handled_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace debugger_stop
