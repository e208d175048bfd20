// All that depends on the processor. lib/inspect has one small file for each kind.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "debugger_stop/wire.hpp"

namespace debugger_stop {

using Address = std::uint64_t;

/// The general registers, by their DWARF numbers. While unwinding, some are unknown.
struct Registers {
    static constexpr unsigned count = 32;

    Address pc = 0;
    std::array<std::optional<Address>, count> values;
    WIRE_FIELDS(pc, values)
};

/// The system calls that fail with EINTR after any stop, and have then done nothing. signal(7) lists them.
bool fails_after_a_stop(long system_call);

namespace processor {

extern const unsigned stack_pointer;
extern const unsigned frame_pointer;

/// Whether a function leaves this register as it found it, unless its unwind information says where it is
/// saved.
bool is_preserved(unsigned number);

/// Where a call leaves its return address: in this register, or else on the stack.
extern const std::optional<unsigned> link_register;

/// Drops the bits that are not part of a return address.
Address plain_code_address(Address address);

extern const std::string_view trap_instruction;
/// How far the program counter is past that instruction when the trap is reported.
extern const Address trap_overshoot;

extern const std::string_view system_call_instruction;
Registers set_up_system_call(Registers registers, Address number, Address first, Address second);

/// These take a thread that is in a ptrace-stop. They fail only if it has been killed.
std::optional<Registers> read_registers(pid_t thread);
void write_registers(pid_t thread, const Registers& registers);

/// A few system calls fail with EINTR after any stop. This makes such a call start again instead.
void restart_interrupted_call(pid_t thread);

}  // namespace processor
}  // namespace debugger_stop
