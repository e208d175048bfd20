#include <elf.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <algorithm>

#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/processor.hpp"
#include "debugger_stop/os/system_call.hpp"
#include "debugger_stop/ptrace.hpp"

// After <sys/ptrace.h>, whose enumerators it would hide.
#include <asm/ptrace.h>

namespace debugger_stop::processor {
namespace {

std::optional<user_regs_struct> get_registers(pid_t thread) {
    user_regs_struct registers{};
    iovec buffer{&registers, sizeof registers};
    const bool has_read = _PTRACE(PTRACE_GETREGSET, thread, NT_PRSTATUS, &buffer) == 0;
    return has_read && buffer.iov_len == sizeof registers ? std::optional(registers) : std::nullopt;
}

}  // namespace

const unsigned stack_pointer = 31;
const unsigned frame_pointer = 29;
const std::optional<unsigned> link_register = 30;

bool is_preserved(unsigned number) { return number >= 19 && number <= 30; }

/// Pointer authentication signs a return address in its top bits.
Address plain_code_address(Address address) { return address & ((Address{1} << 48) - 1); }

std::optional<Address> direct_call_target(std::string_view code, Address return_address) {
    std::uint32_t instruction = 0;
    if (code.size() < sizeof instruction) return std::nullopt;
    code.copy(reinterpret_cast<char*>(&instruction), sizeof instruction, code.size() - sizeof instruction);
    if (instruction >> 26 != 0b100101) return std::nullopt;  // bl
    return return_address - sizeof instruction + (static_cast<std::int32_t>(instruction << 6) >> 4);
}

/// gcc's unwind rules need the frame pointer only where the frame's size varies.
std::optional<Address> frame_size(std::string_view /*code*/) { return std::nullopt; }

const std::string_view trap_instruction("\x00\x00\x20\xd4", 4);  // brk #0
const Address trap_overshoot = 0;

const std::string_view system_call_instruction("\x01\x00\x00\xd4", 4);  // svc #0
const unsigned call_number_register = 8;
const std::array<unsigned, 6> argument_registers{0, 1, 2, 3, 4, 5};

// x16 and x17 are the linker's scratch registers. Unlike br, ret needs no BTI landing pad.
asm(R"(
    .pushsection .rodata
    .balign 4
detour_begin:
    ldr x0, [sp]
    svc #0
    bic x0, x0, x0, asr #63
    ldp x16, x17, [sp, #8]
    add x0, x0, x16
    ldp x16, x8, [sp, #24]
    ldp x1, x2, [sp, #48]
    ldp x3, x4, [sp, #64]
    ldr x5, [sp, #80]
    mov sp, x16
    ret x17
detour_end:
    .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const char detour_begin[], detour_end[];

std::string_view detour_code() { return {detour_begin, detour_end}; }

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

bool is_64_bit(pid_t thread) { return get_registers(thread).has_value(); }

long last_call_number(pid_t /*thread*/, const Registers& registers) {
    return static_cast<long>(registers.values[call_number_register].value());
}

/// The result has overwritten it in x0. /proc shows the kernel's own copy, but only while the thread counts
/// as being in a call, and the kernel has ended that before the stop.
std::optional<Address> last_call_first_argument(pid_t thread, const Registers& registers) {
    // After rt_sigreturn the registers are the same, and the copy is not. The handler's frame has sp and pc.
    const std::array<Address, 2> place{registers.values[stack_pointer].value(), registers.pc};
    for (const Address depth : {4608, 8192, 16384}) {
        if (read_memory(thread, place[0] - depth, depth).find(bytes_of(place)) != std::string::npos)
            return std::nullopt;
    }
    set_call_number(thread, last_call_number(thread, registers));
    const auto blocked = BlockedThread::read(thread);
    set_call_number(thread, -1);
    return blocked && blocked->call ? std::optional(blocked->call->arguments[0]) : std::nullopt;
}

void set_call_number(pid_t thread, long number) {
    int value = static_cast<int>(number);
    iovec buffer{&value, sizeof value};
    _PTRACE(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &buffer);
}

void restart_call(pid_t thread, Registers registers, Address first_argument) {
    registers.pc -= system_call_instruction.size();
    registers.values[0] = first_argument;
    write_registers(thread, registers);
}

void clear_debug_registers(pid_t thread) {
    for (const int kind : {NT_ARM_HW_BREAK, NT_ARM_HW_WATCH}) {
        user_hwdebug_state state{};
        iovec buffer{&state, sizeof state};
        _PTRACE(PTRACE_GETREGSET, thread, kind, &buffer);
        const std::size_t slots = state.dbg_info & 0xff;
        for (auto& slot : state.dbg_regs) slot.ctrl &= ~1U;  // The enable bit.
        buffer.iov_len = offsetof(user_hwdebug_state, dbg_regs) + slots * sizeof state.dbg_regs[0];
        _PTRACE(PTRACE_SETREGSET, thread, kind, &buffer);
    }
}

}  // namespace debugger_stop::processor
