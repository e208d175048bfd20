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

const std::string_view trap_instruction("\x00\x00\x20\xd4", 4);  // brk #0
const Address trap_overshoot = 0;
const std::string_view system_call_instruction("\x01\x00\x00\xd4", 4);  // svc #0

Registers set_up_system_call(Registers registers, Address number, Address first, Address second) {
    registers.values[8] = number;
    registers.values[0] = first;
    registers.values[1] = second;
    return registers;
}

void write_registers(pid_t thread, const Registers& registers) {
    auto raw = get_registers(thread);
    if (!raw) return;
    for (unsigned i = 0; i < stack_pointer; ++i) raw->regs[i] = registers.values[i].value();
    raw->sp = registers.values[stack_pointer].value();
    raw->pc = registers.pc;
    iovec buffer{&*raw, sizeof *raw};
    _PTRACE(PTRACE_SETREGSET, thread, NT_PRSTATUS, &buffer);
}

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
