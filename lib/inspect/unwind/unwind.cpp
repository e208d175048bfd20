#include "debugger_stop/inspect/unwind/unwind.hpp"

#include <algorithm>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/unwind_rule.hpp"

namespace debugger_stop {
namespace {

constexpr Address word = sizeof(Address);

std::optional<Registers> with_return_to(std::optional<Address> pc, Address stack_pointer, Registers caller) {
    if (!pc) return std::nullopt;
    caller.pc = processor::plain_code_address(*pc);
    caller.values[processor::stack_pointer] = stack_pointer;
    return caller;
}

/// For code without unwind information, such as a JIT compiler's.
std::optional<Registers> follow_frame_pointer(const Registers& registers, MemoryCopy& memory) {
    const auto frame = registers.values[processor::frame_pointer];
    if (!frame || *frame < registers.values[processor::stack_pointer]) return std::nullopt;
    Registers caller;
    caller.values[processor::frame_pointer] = memory.word_at(*frame);
    return with_return_to(memory.word_at(*frame + word), *frame + 2 * word, caller);
}

/// For a call through a bad pointer, which has run no instruction yet.
std::optional<Registers> undo_call(const Registers& registers, MemoryCopy& memory) {
    const Address top = *registers.values[processor::stack_pointer];
    if (processor::link_register)
        return with_return_to(registers.values[*processor::link_register], top, registers);
    return with_return_to(memory.word_at(top), top + word, registers);
}

/// A caller's other registers hold whatever its callees have left there.
std::size_t digest_of(const Registers& registers, bool is_innermost) {
    std::size_t digest = 0;
    for (unsigned number = 0; number < Registers::count; ++number) {
        if (is_innermost || processor::is_preserved(number))
            digest = digest * 1'000'003 + registers.values[number].value_or(0);
    }
    return digest;
}

}  // namespace

Backtrace unwind(Registers registers, AddressSpace& space, MemoryCopy& memory, std::vector<Registers>* frames,
                 std::size_t most_calls) {
    Backtrace trace{.registers = registers};
    // A return address is past its call, which may have been the function's last instruction.
    bool pc_is_exact = true;
    while (trace.calls.size() < most_calls) {
        const Address stack_pointer = *registers.values[processor::stack_pointer];
        const auto location = space.locate(pc_is_exact ? registers.pc : registers.pc - 1);
        if (!location && !pc_is_exact) break;
        const UnwindRule* rule =
            location && location->binary != nullptr ? location->binary->rule_at(location->address) : nullptr;
        trace.calls.push_back({location.value_or(Location{}), registers.pc, stack_pointer,
                               digest_of(registers, trace.calls.empty())});
        if (frames != nullptr) frames->push_back(registers);
        const bool is_signal_frame = rule != nullptr && rule->is_signal_frame;
        if (is_signal_frame && !pc_is_exact) ++trace.calls.back().location.address;  // Nothing called it.
        if (rule != nullptr && rule->is_outermost)
            return {std::move(trace.calls), true, std::move(trace.registers)};

        // The dynamic loader's entry point has no unwind information to say that it is the outermost.
        if (rule == nullptr && location && location->binary != nullptr &&
            file_name(location->binary->name()).starts_with("ld-")) {
            return {std::move(trace.calls), true, std::move(trace.registers)};
        }

        const auto caller = rule != nullptr ? rule->caller_of(registers, memory)
                            : location      ? follow_frame_pointer(registers, memory)
                                            : undo_call(registers, memory);
        if (!caller) break;
        if (caller->pc == 0 && !is_signal_frame)
            return {std::move(trace.calls), true, std::move(trace.registers)};
        // A signal handler may have a stack of its own. Any other frame that does not rise is corrupt.
        const Address next = *caller->values[processor::stack_pointer];
        if (!is_signal_frame && (next < stack_pointer || (next == stack_pointer && !pc_is_exact))) break;
        pc_is_exact = is_signal_frame;
        registers = *caller;
    }
    return trace;
}

}  // namespace debugger_stop
