#include <elf.h>
#include <sys/user.h>

#include <cstddef>

#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/processor.hpp"
#include "debugger_stop/os/ptrace.hpp"

namespace debugger_stop::processor {
namespace {

using Raw = user_regs_struct;
constexpr std::array in_dwarf_order{&Raw::rax, &Raw::rdx, &Raw::rcx, &Raw::rbx, &Raw::rsi, &Raw::rdi,
                                    &Raw::rbp, &Raw::rsp, &Raw::r8,  &Raw::r9,  &Raw::r10, &Raw::r11,
                                    &Raw::r12, &Raw::r13, &Raw::r14, &Raw::r15, &Raw::rip};

std::optional<user_regs_struct> get_registers(pid_t thread) {
    user_regs_struct registers{};
    return _PTRACE(PTRACE_GETREGS, thread, 0, &registers) == 0 ? std::optional(registers) : std::nullopt;
}

void set_registers(pid_t thread, user_regs_struct registers) {
    _PTRACE(PTRACE_SETREGS, thread, 0, &registers);
}

constexpr unsigned long long code_segment_64 = 0x33;
constexpr std::string_view endbr64 = "\xf3\x0f\x1e\xfa";
constexpr std::array<std::uint32_t, 2> set_types{NT_PRSTATUS, NT_PRFPREG};

/// Takes `start` from the front of `code`, if it is there.
bool take(std::string_view& code, std::string_view start) {
    return code.starts_with(start) && (code.remove_prefix(start.size()), true);
}

}  // namespace

const unsigned stack_pointer = 7;
const unsigned frame_pointer = 6;
const std::array<unsigned, 4> parameter_registers{5, 4, 1, 2};
const std::optional<unsigned> link_register;

bool is_preserved(unsigned number) { return number == 3 || number == 6 || (number >= 12 && number <= 15); }

Address plain_code_address(Address address) { return address; }

std::optional<Address> direct_call_target(std::string_view code, Address return_address) {
    if (code.size() < 5 || code[code.size() - 5] != '\xe8') return std::nullopt;
    return return_address + value_from<std::int32_t>(code.substr(code.size() - 4));
}

References references_in(std::string_view code, Address start) {
    References found;
    for (std::size_t at = 0; at + 5 <= code.size(); ++at) {
        const Address target = start + at + 5 + value_from<std::int32_t>(code.substr(at + 1));
        if (code[at] == '\xe8' || code[at] == '\xe9') found.code.push_back(target);  // call, jmp
        if (at > 0 && code[at - 1] == '\x8d' && (code[at] & 0xc7) == 5)
            found.data.push_back(target);  // lea N(%rip)
    }
    return found;
}

std::optional<Address> offset_returned_by(std::string_view code) {
    take(code, endbr64);
    if (!take(code, "\x48\x8b\x47") || code.size() < 2 || code[1] != '\xc3')
        return std::nullopt;  // mov N(%rdi), %rax; ret
    return value_from<std::int8_t>(code);
}

std::optional<Address> constant_returned_by(std::string_view code, Address start) {
    const Address end = start + code.size();
    take(code, endbr64);
    if (!take(code, "\x48\x8d\x05") || code.size() < 5 || code[4] != '\xc3')
        return std::nullopt;  // lea N(%rip), %rax; ret
    return end - code.size() + 4 + value_from<std::int32_t>(code);
}

std::optional<Address> frame_size(std::string_view code) {
    take(code, endbr64);
    if (!take(code, "\x55\x48\x89\xe5")) return std::nullopt;  // push %rbp; mov %rsp, %rbp
    Address size = 0;
    while (take(code, "\x53") || take(code, "\x41\x54") || take(code, "\x41\x55") || take(code, "\x41\x56") ||
           take(code, "\x41\x57"))
        size += sizeof(Address);  // push %rbx, or %r12 to %r15
    if (take(code, "\x48\x83\xec")) return size + value_from<std::int8_t>(code);   // sub $imm8, %rsp
    if (take(code, "\x48\x81\xec")) return size + value_from<std::int32_t>(code);  // sub $imm32, %rsp
    if (take(code, "\x48\x83\xc4")) return size - value_from<std::int8_t>(code);   // add $-128, %rsp
    return size;
}

const std::string_view trap_instruction = "\xcc";
const Address id_in_pthread = 0x2d0;
const unsigned first_vector_register = 17;
const bool preserves_vectors = false;
const Address tls_table_in_thread = 8;
const Address trap_overshoot = 1;

const std::string_view system_call_instruction = "\x0f\x05";
const unsigned call_number_register = 0;
const std::array<unsigned, 6> argument_registers{5, 4, 1, 10, 8, 9};

// A system call overwrites %rcx, so no caller expects it to be kept.
asm(R"(
    .pushsection .rodata
injected_call_begin:
    mov (%rsp), %eax
    syscall
    xor %ecx, %ecx
    test %rax, %rax
    cmovs %rcx, %rax
    add 8(%rsp), %rax
    mov 16(%rsp), %rcx
    mov 40(%rsp), %rdi
    mov 48(%rsp), %rsi
    mov 56(%rsp), %rdx
    mov 64(%rsp), %r10
    mov 72(%rsp), %r8
    mov 80(%rsp), %r9
    mov 24(%rsp), %rsp
    jmp *%rcx
injected_call_end:
    .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const char injected_call_begin[], injected_call_end[];

std::string_view injected_call_code() { return {injected_call_begin, injected_call_end}; }

Registers registers_from(const user_regs_struct& raw) {
    Registers registers{raw.rip};
    for (std::size_t i = 0; i < in_dwarf_order.size(); ++i) registers.values[i] = raw.*in_dwarf_order[i];
    registers.thread_pointer = raw.fs_base;
    return registers;
}

user_regs_struct raw_from(const Registers& registers, user_regs_struct raw) {
    for (std::size_t i = 0; i < in_dwarf_order.size(); ++i)
        raw.*in_dwarf_order[i] = registers.values[i].value_or(0);
    raw.rip = registers.pc;
    raw.fs_base = registers.thread_pointer.value_or(0);
    raw.cs = code_segment_64;
    return raw;
}

const std::span<const std::uint32_t> register_sets = set_types;

void take_from(const Registers::Set& set, Registers& registers) {
    if (set.type == NT_PRFPREG)
        registers.vectors = bytes_of(value_from<user_fpregs_struct>(set.bytes).xmm_space);
}

const std::uint16_t machine = EM_X86_64;

std::pair<Address, Address> place_in(const ucontext_t& context) {
    return {context.uc_mcontext.gregs[REG_RIP], context.uc_mcontext.gregs[REG_RSP]};
}

std::optional<Registers> read_registers(pid_t thread) {
    const auto raw = get_registers(thread);
    return raw ? std::optional(registers_from(*raw)) : std::nullopt;
}

void write_registers(pid_t thread, const Registers& registers) {
    auto raw = get_registers(thread);
    if (!raw) return;
    for (std::size_t i = 0; i < in_dwarf_order.size(); ++i)
        *raw.*in_dwarf_order[i] = registers.values[i].value();
    raw->rip = registers.pc;
    set_registers(thread, *raw);
}

bool is_64_bit(pid_t thread) { return get_registers(thread).value_or(Raw{}).cs == code_segment_64; }

std::string injected_call_state(pid_t /*thread*/, const Registers& /*registers*/) { return ""; }

long last_call_number(pid_t thread, const Registers& /*registers*/) {
    const auto raw = get_registers(thread);
    return raw ? static_cast<long>(raw->orig_rax) : -1;
}

/// rt_sigreturn sets the call's number to -1, so no handler has run.
std::optional<Address> last_call_first_argument(pid_t /*thread*/, const Registers& registers) {
    return registers.values[argument_registers[0]];
}

void set_call_number(pid_t thread, long number) {
    _PTRACE(PTRACE_POKEUSER, thread, offsetof(user, regs.orig_rax), number);
}

void restart_call(pid_t thread, Registers registers, Address /*first_argument*/) {
    constexpr long restart_unless_a_handler_runs = -514;  // The kernel's ERESTARTNOHAND.
    registers.values[result_register] = restart_unless_a_handler_runs;
    write_registers(thread, registers);
}

void clear_debug_registers(pid_t thread) {
    _PTRACE(PTRACE_POKEUSER, thread, offsetof(user, u_debugreg[7]), 0);
}

}  // namespace debugger_stop::processor
