#include "stepd_helper/watch/downfall.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include <fmt/core.h>

#include "debugger_stop/file.hpp"
#include "debugger_stop/process.hpp"
#include "debugger_stop/ptrace.hpp"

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
    if (!WIFEXITED(wait_status) || WEXITSTATUS(wait_status) == 0) return std::nullopt;
    // Every thread of the process stops with this status, but only one of them asked for it.
    const std::string call = read_file(fmt::format("/proc/{}/syscall", thread)).value_or("");
    if (!call.starts_with(fmt::format("{} ", SYS_exit_group))) return std::nullopt;
    return Downfall{Downfall::Kind::exit, {}, WEXITSTATUS(wait_status), handled_by(thread)};
}

std::optional<Downfall::Fault> DownfallDetector::handled_by(pid_t thread) const {
    const auto found = handled_.find(thread);
    return found != handled_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace debugger_stop
