#include "debugger_stop/os/injected_call.hpp"

#include <cstddef>

#include "debugger_stop/os/memory.hpp"
#include "debugger_stop/os/ptrace.hpp"
#include "debugger_stop/os/vdso.hpp"

namespace debugger_stop {
namespace {

/// processor::injected_call_code() knows these offsets.
struct InjectedCallFrame {
    Address seed = 0;  ///< For the result register, which the kernel overwrites after an exec's stop.
    Address added_to_result = 0;
    Address pc = 0;
    Address stack_pointer = 0;
    SystemCall replaced;
    Address code = 0;
};
static_assert(offsetof(InjectedCallFrame, replaced) == 32 && offsetof(InjectedCallFrame, code) == 88 &&
              sizeof(InjectedCallFrame) == 96);

/// In the sixth argument's register for as long as a thread is in an injected call. A call that takes an int
/// there gets 0.
constexpr Address injected_call_mark = 0x5d'de'70'c8'00'00'00'00;

std::optional<Address> install_code(pid_t thread) {
    const auto place = processor::is_64_bit(thread) ? spare_place_in_vdso(thread) : std::nullopt;
    if (!place) return std::nullopt;
    const std::string_view code = processor::injected_call_code();
    const bool is_there =
        read_memory(thread, *place, code.size()) == code || MemoryFile(thread).write(*place, code);
    return is_there ? place : std::nullopt;
}

}  // namespace

InjectedCall::InjectedCall(pid_t thread, const Registers& registers)
    : thread_(thread),
      registers_(registers),
      bottom_((registers.values[processor::stack_pointer].value() - processor::red_zone) / 16 * 16) {}

Address InjectedCall::push(std::string_view bytes) {
    const Address size = round_up(bytes.size(), 16);
    pushed_.insert(0, size, '\0').replace(0, bytes.size(), bytes);
    return bottom_ -= size;
}

bool InjectedCall::start(const SystemCall& call, const SystemCall& replaced, Address added_to_result) {
    const auto code = install_code(thread_);
    if (!code) return false;

    Registers registers = registers_;
    replaced.put_into(registers);
    push(processor::injected_call_state(thread_, registers));
    call.put_into(registers);
    registers.pc = *code;
    registers.values[processor::argument_registers.back()] = injected_call_mark;
    registers.values[processor::stack_pointer] = push(bytes_of(
        InjectedCallFrame{*registers.values[processor::result_register], added_to_result, registers_.pc,
                          *registers_.values[processor::stack_pointer], replaced, *code}));
    // A read through ptrace makes the main thread's stack grow. The write refuses a guard page.
    _PTRACE(PTRACE_PEEKDATA, thread_, bottom_, 0);
    if (!write_memory(thread_, bottom_, pushed_)) return false;
    processor::write_registers(thread_, registers);
    return true;
}

std::optional<InjectedCall::Progress> InjectedCall::progress_of(pid_t thread, const Registers& registers) {
    if (registers.values[processor::argument_registers.back()] != injected_call_mark) return std::nullopt;
    const auto frame =
        read_value<InjectedCallFrame>(thread, registers.values[processor::stack_pointer].value());
    const std::string_view code = processor::injected_call_code();
    // A signal handler that runs on top of an injected call inherits the mark.
    if (!frame || registers.pc - frame->code >= code.size()) return std::nullopt;

    const Address result_at = frame->code + code.find(processor::system_call_instruction) +
                              processor::system_call_instruction.size();
    Progress progress{registers.pc < result_at    ? Progress::Stage::before_call
                      : registers.pc == result_at ? Progress::Stage::at_result
                                                  : Progress::Stage::restoring,
                      frame->replaced, frame->added_to_result, registers};
    const auto result = static_cast<long>(registers.values[processor::result_register].value_or(0));
    frame->replaced.put_into(progress.registers);
    progress.registers.pc = frame->pc;
    progress.registers.values[processor::stack_pointer] = frame->stack_pointer;
    progress.registers.values[processor::result_register] =
        frame->added_to_result + (progress.stage == Progress::Stage::at_result ? std::max(result, 0L) : 0);
    return progress;
}

void InjectedCall::Progress::abandon(pid_t thread) const {
    if (stage == Stage::restoring) return;  // It is a few instructions from its end.
    processor::write_registers(thread, registers);
    processor::set_call_number(thread, -1);
}

}  // namespace debugger_stop
