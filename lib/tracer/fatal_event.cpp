#include "debugger_stop/tracer/fatal_event.hpp"

#include <sys/syscall.h>

#include <csignal>

#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/ptrace.hpp"
#include "debugger_stop/os/system_call.hpp"

namespace debugger_stop {

std::optional<FatalEvent> FatalEventDetector::at_signal(pid_t thread, int signal) {
    if (signal != SIGSEGV && signal != SIGBUS && signal != SIGFPE && signal != SIGILL && signal != SIGABRT)
        return std::nullopt;
    siginfo_t info{};
    _PTRACE(PTRACE_GETSIGINFO, thread, 0, &info);
    const auto registers = processor::read_registers(thread);
    const auto status = ProcessStatus::read(thread);
    if (!registers || !status || status->ignored.has(signal)) return std::nullopt;

    const bool has_address = info.si_code > 0 && info.si_code != SI_KERNEL;
    const Fault fault{signal,
                      has_address ? std::optional(reinterpret_cast<Address>(info.si_addr)) : std::nullopt,
                      {registers->pc, *registers->values[processor::stack_pointer]}};
    if (!status->caught.has(signal))
        return FatalEvent{FatalEvent::Kind::signal, fault, 0, std::exchange(handled_, {})};
    handled_ = fault;
    return std::nullopt;
}

FatalEvent FatalEventDetector::at_breakpoint(Breakpoint::Purpose purpose) const {
    if (purpose == Breakpoint::Purpose::python_exception)
        return {.kind = FatalEvent::Kind::exception, .breakpoint = purpose};
    return {.kind = FatalEvent::Kind::mpi_abort, .handled = handled_, .breakpoint = purpose};
}

std::optional<FatalEvent> FatalEventDetector::at_exit(pid_t thread, int wait_status) const {
    if (WaitStatus(wait_status).fatal_signal() == SIGKILL)
        return FatalEvent{FatalEvent::Kind::killed, {SIGKILL}};

    // When two threads fault, the first one's handler may remove itself just as the second is to enter it.
    if (handled_ && WaitStatus(wait_status).fatal_signal() == handled_->signal) {
        const auto registers = processor::read_registers(thread);
        if (registers && registers->pc == handled_->place.pc)
            return FatalEvent{FatalEvent::Kind::killed, *handled_};
    }
    if (!WIFEXITED(wait_status) || WEXITSTATUS(wait_status) == 0) return std::nullopt;
    // Every thread of the process stops with this status, but only one of them asked for it.
    const auto blocked = BlockedThread::read(thread);
    if (!blocked || !blocked->call || blocked->call->number != SYS_exit_group) return std::nullopt;
    return FatalEvent{FatalEvent::Kind::exit, {}, WEXITSTATUS(wait_status), handled_};
}

}  // namespace debugger_stop
