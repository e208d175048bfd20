#include <elf.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <algorithm>

#include "debugger_stop/inspect/processor.hpp"
#include "debugger_stop/ptrace.hpp"

namespace debugger_stop::processor {
namespace {

std::optional<user_regs_struct> get_registers(pid_t thread) {
    user_regs_struct registers{};
    iovec buffer{&registers, sizeof registers};
    return _PTRACE(PTRACE_GETREGSET, thread, NT_PRSTATUS, &buffer) == 0 ? std::optional(registers)
                                                                        : std::nullopt;
}

}  // namespace

const unsigned stack_pointer = 31;
const unsigned frame_pointer = 29;
const std::optional<unsigned> link_register = 30;

bool is_preserved(unsigned number) { return number >= 19 && number <= 30; }

/// Pointer authentication signs a return address in its top bits.
Address plain_code_address(Address address) { return address & ((Address{1} << 48) - 1); }

std::optional<Registers> read_registers(pid_t thread) {
    const auto raw = get_registers(thread);
    if (!raw) return std::nullopt;
    Registers registers{raw->pc};
    std::ranges::copy(raw->regs, registers.values.begin());
    registers.values[stack_pointer] = raw->sp;
    return registers;
}

/// By the time of the stop, the result has overwritten the call's first argument, and ptrace cannot get it
/// back.
void restart_interrupted_call(pid_t /*thread*/) {}

}  // namespace debugger_stop::processor
