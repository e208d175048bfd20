#include "stepd_helper/watch/admit_debuggers.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>

#include <fmt/core.h>

#include "debugger_stop/inspect/memory.hpp"
#include "debugger_stop/process.hpp"
#include "debugger_stop/ptrace.hpp"
#include "debugger_stop/wait_status.hpp"

namespace debugger_stop {
namespace {

/// Runs it to the next entry to or exit from a system call. Its end is left for the caller's loop to collect.
bool run_to_system_call(pid_t tracee) {
    for (int signal = 0; _PTRACE(PTRACE_SYSCALL, tracee, 0, signal) == 0;) {
        siginfo_t news{};
        if (waitid(P_PID, tracee, &news, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0 ||
            news.si_code != CLD_TRAPPED)
            break;
        if (news.si_status == (SIGTRAP | 0x80)) return true;
        signal = WaitStatus(W_STOPCODE(news.si_status)).signal_to_pass();
    }
    return false;
}

bool is_64_bit(pid_t process) {
    const Fd program(open(fmt::format("/proc/{}/exe", process).c_str(), O_RDONLY | O_CLOEXEC));
    char word_size = ELFCLASSNONE;
    return pread(program.get(), &word_size, 1, EI_CLASS) == 1 && word_size == ELFCLASS64;
}

/// Has it run the system call instruction at that address.
bool call_prctl(pid_t tracee, const Registers& before, Address instruction) {
    Registers call = processor::set_up_system_call(before, SYS_prctl, PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    call.pc = instruction;
    processor::write_registers(tracee, call);
    const bool has_entered = run_to_system_call(tracee);
    if (!has_entered || !run_to_system_call(tracee)) return false;
    processor::write_registers(tracee, before);
    return true;
}

/// Writes no code, because a child can share its parent's memory. The instruction that made it serves again.
bool admit_after_fork(pid_t tracee, const Registers& before) {
    const std::string_view instruction = processor::system_call_instruction;
    const Address address = before.pc - instruction.size();
    return read_memory(tracee, address, instruction.size()) != instruction ||
           call_prctl(tracee, before, address);
}

bool admit_after_exec(pid_t tracee, const Registers& before) {
    const std::string code = read_memory(tracee, before.pc, sizeof(Address));
    if (code.size() != sizeof(Address)) return true;

    const auto write_code = [&](const std::string& bytes) {
        Address word = 0;
        std::memcpy(&word, bytes.data(), sizeof word);
        return _PTRACE(PTRACE_POKETEXT, tracee, before.pc, word) == 0;
    };
    if (!write_code(std::string(processor::system_call_instruction) + code)) return true;
    return call_prctl(tracee, before, before.pc) && write_code(code);
}

}  // namespace

bool admit_debuggers(pid_t tracee, FirstStop stop) {
    // A filter may answer an unexpected call with death, and so may a 32-bit program our instruction.
    const ProcessStatus status = ProcessStatus::of(tracee);
    if (status.has_seccomp_filter || !is_64_bit(tracee)) return true;
    // Out of execve, which would overwrite our registers.
    if (stop == FirstStop::after_exec && !run_to_system_call(tracee)) return false;

    const auto before = processor::read_registers(tracee);
    if (!before) return false;

    const auto block = [&](SignalMask mask) {
        _PTRACE(PTRACE_SETSIGMASK, tracee, sizeof mask.bits, &mask.bits);
    };
    block({UINT64_MAX});  // No handler may run in between.
    if (!(stop == FirstStop::after_fork ? admit_after_fork : admit_after_exec)(tracee, *before)) return false;
    block(status.blocked);
    _PTRACE(PTRACE_INTERRUPT, tracee, 0, 0);  // If we have run it through a SIGSTOP, this brings that back.
    return true;
}

}  // namespace debugger_stop
