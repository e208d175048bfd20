#include <sys/user.h>

#include <cerrno>

#include "debugger_stop/inspect/processor.hpp"
#include "debugger_stop/ptrace.hpp"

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

}  // namespace

const unsigned stack_pointer = 7;
const unsigned frame_pointer = 6;
const std::optional<unsigned> link_register;

bool is_preserved(unsigned number) { return number == 3 || number == 6 || (number >= 12 && number <= 15); }

Address plain_code_address(Address address) { return address; }

const std::string_view trap_instruction = "\xcc";
const Address trap_overshoot = 1;
const std::string_view system_call_instruction = "\x0f\x05";

Registers set_up_system_call(Registers registers, Address number, Address first, Address second) {
    registers.values[0] = number;
    registers.values[5] = first;
    registers.values[4] = second;
    return registers;
}

std::optional<Registers> read_registers(pid_t thread) {
    const auto raw = get_registers(thread);
    if (!raw) return std::nullopt;
    Registers registers{raw->rip};
    for (std::size_t i = 0; i < in_dwarf_order.size(); ++i) registers.values[i] = *raw.*in_dwarf_order[i];
    return registers;
}

void write_registers(pid_t thread, const Registers& registers) {
    auto raw = get_registers(thread);
    if (!raw) return;
    for (std::size_t i = 0; i < in_dwarf_order.size(); ++i)
        *raw.*in_dwarf_order[i] = registers.values[i].value();
    raw->rip = registers.pc;
    set_registers(thread, *raw);
}

void restart_interrupted_call(pid_t thread) {
    constexpr long long restart_unless_a_handler_runs = -514;  // The kernel's ERESTARTNOHAND.
    auto registers = get_registers(thread);
    if (!registers || static_cast<long long>(registers->rax) != -EINTR ||
        !fails_after_a_stop(static_cast<long>(registers->orig_rax)))
        return;
    registers->rax = restart_unless_a_handler_runs;
    set_registers(thread, *registers);
}

}  // namespace debugger_stop::processor
