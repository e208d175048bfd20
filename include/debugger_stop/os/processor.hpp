// All that depends on the processor. lib/os/processors has one small file for each kind.
#pragma once

#include <sys/types.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "debugger_stop/base/fields.hpp"

namespace debugger_stop {

using Address = std::uint64_t;

/// The general registers, by their DWARF numbers. While unwinding, some are unknown.
struct Registers {
    static constexpr unsigned count = 32;

    Address pc = 0;
    std::array<std::optional<Address>, count> values;

    /// Only variables need these two. See read_all_registers().
    std::optional<Address> thread_pointer;
    std::string vectors;  ///< 16 bytes each, from processor::first_vector_register.
    /// What ptrace gives for one of processor::register_sets, and a core file has in a note of that type.
    struct Set {
        std::uint32_t type = 0;
        std::string bytes;
        WIRE_FIELDS(type, bytes)
    };
    std::vector<Set> sets;  ///< Only core files need these.
    WIRE_FIELDS(pc, values, thread_pointer, vectors, sets)
};

namespace processor {

// Calls of functions

extern const unsigned stack_pointer;
extern const unsigned frame_pointer;

/// Where a function gets its first arguments.
extern const std::array<unsigned, 4> parameter_registers;
/// The bytes below the stack pointer that a function may use.
inline constexpr Address red_zone = 128;

/// Whether a function leaves this register as it found it, unless its unwind information says where it is
/// saved.
bool is_preserved(unsigned number);

/// Where a call leaves its return address: in this register, or else on the stack.
extern const std::optional<unsigned> link_register;

/// Drops the bits that are not part of a return address.
Address plain_code_address(Address address);

/// Takes the bytes before a return address. Gives the function that they call, if they are a direct call.
std::optional<Address> direct_call_target(std::string_view code, Address return_address);

/// What some code refers to directly. Without a disassembler there may be false finds.
struct References {
    std::vector<Address> code;  ///< That it calls or jumps to.
    std::vector<Address> data;  ///< Whose address it takes.
};
References references_in(std::string_view code, Address start);

/// Takes a function's first bytes. If it only returns a word of the object that its first argument points
/// to, this gives that word's offset.
std::optional<Address> offset_returned_by(std::string_view code);

/// The same for one that only returns the address of a constant.
std::optional<Address> constant_returned_by(std::string_view code, Address start);

/// Takes a function's first bytes. Gives how far its prologue leaves the stack pointer below the frame
/// pointer, if it has the usual form.
std::optional<Address> frame_size(std::string_view code);

/// Where glibc has a thread's id, in the structure that its pthread_t points to.
extern const Address id_in_pthread;

/// The DWARF number of the first register for floating-point numbers.
extern const unsigned first_vector_register;

/// Whether a function must leave some of those as it found them. We do not unwind them.
extern const bool preserves_vectors;

/// Where glibc has the address of a thread's table of thread-local blocks, from its thread pointer.
extern const Address tls_table_in_thread;

// Breakpoints

extern const std::string_view trap_instruction;
/// How far the program counter is past that instruction when the trap is reported.
extern const Address trap_overshoot;

// System calls

extern const std::string_view system_call_instruction;
extern const unsigned call_number_register;
extern const std::array<unsigned, 6> argument_registers;
inline constexpr unsigned result_register = 0;

/// The machine code of os/injected_call.hpp. Its system call is its second instruction.
std::string_view injected_call_code();

/// From the form in which ptrace and core files give them.
Registers registers_from(const user_regs_struct& raw);

/// The reverse. `raw` has the registers that DWARF has no numbers for.
user_regs_struct raw_from(const Registers& registers, user_regs_struct raw);

/// The types of the sets that make up a thread's registers. NT_PRSTATUS is first.
extern const std::span<const std::uint32_t> register_sets;

/// Takes the vector registers or the thread pointer from a set that has them.
void take_from(const Registers::Set& set, Registers& registers);

/// As ELF numbers it.
extern const std::uint16_t machine;

/// The program counter and the stack pointer of the code that a signal handler has interrupted.
std::pair<Address, Address> place_in(const ucontext_t& context);

// The rest take a thread that is in a ptrace-stop.

/// These two fail if it has been killed. On AArch64 they also fail for a 32-bit program.
std::optional<Registers> read_registers(pid_t thread);
void write_registers(pid_t thread, const Registers& registers);

/// With the thread pointer and the vector registers.
std::optional<Registers> read_all_registers(pid_t thread);

bool is_64_bit(pid_t thread);

/// What injected_call_code() needs on the stack, above its own frame, to leave the thread with these
/// registers.
std::string injected_call_state(pid_t thread, const Registers& registers);

/// If the thread's last instruction was a system call, this is its number. Otherwise it means nothing.
long last_call_number(pid_t thread, const Registers& registers);
/// That call's first argument, unless a signal handler has run since.
std::optional<Address> last_call_first_argument(pid_t thread, const Registers& registers);

/// At a syscall-entry-stop this picks the call to make. -1 tells the kernel that the thread is in none.
void set_call_number(pid_t thread, long number);

/// Has the thread make its last system call again.
void restart_call(pid_t thread, Registers registers, Address first_argument);

/// Turns off the hardware breakpoints and watchpoints that a debugger has left.
void clear_debug_registers(pid_t thread);

}  // namespace processor
}  // namespace debugger_stop
