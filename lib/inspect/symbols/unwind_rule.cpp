// libdwfl can unwind by itself, but only with a session for each process, which reads every binary again.

#include "debugger_stop/inspect/symbols/unwind_rule.hpp"

#include <dwarf.h>

#include <cstdlib>

namespace debugger_stop {
namespace {

/// The operations that compilers, linkers and libc use in call frame information.
class Evaluator {
public:
    Evaluator(const Registers& registers, MemoryCopy& memory) : registers_(registers), memory_(memory) {}

    std::optional<Address> frame_address;

    std::optional<Address> value_of(const UnwindRule::Expression& expression) {
        stack_.clear();
        for (const Dwarf_Op& operation : expression) {
            const auto result = apply(operation);
            if (!result) return std::nullopt;
            stack_.push_back(*result);
        }
        return pop();
    }

    /// An expression gives the place of a register's value, unless it ends by saying otherwise.
    std::optional<Address> value_at(const UnwindRule::Expression& expression) {
        const auto value = value_of(expression);
        const auto last = expression.back().atom;
        return !value || last == DW_OP_stack_value || last == DW_OP_regx ? value : memory_.word_at(*value);
    }

private:
    std::optional<Address> pop() {
        if (stack_.empty()) return std::nullopt;
        const Address top = stack_.back();
        stack_.pop_back();
        return top;
    }

    std::optional<Address> register_plus(Dwarf_Word number, Dwarf_Word offset) const {
        const auto value = number < Registers::count ? registers_.values[number] : std::nullopt;
        return value ? std::optional(*value + offset) : std::nullopt;
    }

    std::optional<Address> apply(const Dwarf_Op& operation) {
        const unsigned atom = operation.atom;
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return atom - DW_OP_lit0;
        if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
            return register_plus(atom - DW_OP_breg0, operation.number);
        if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return operation.number;
        if (atom == DW_OP_bregx) return register_plus(operation.number, operation.number2);
        if (atom == DW_OP_regx) return register_plus(operation.number, 0);
        if (atom == DW_OP_call_frame_cfa) return frame_address;

        const auto top = pop();
        if (!top || atom == DW_OP_stack_value) return top;
        if (atom == DW_OP_plus_uconst) return *top + operation.number;
        if (atom == DW_OP_deref) return memory_.word_at(*top);

        const auto below = pop();
        if (!below) return std::nullopt;
        switch (atom) {
            case DW_OP_drop: return below;
            case DW_OP_plus: return *below + *top;
            case DW_OP_minus: return *below - *top;
            case DW_OP_mul: return *below * *top;
            case DW_OP_and: return *below & *top;
            case DW_OP_shl: return *below << (*top & 63);
            case DW_OP_ge:
                return static_cast<std::int64_t>(*below) >= static_cast<std::int64_t>(*top) ? 1 : 0;
            default: return std::nullopt;
        }
    }

    const Registers& registers_;
    MemoryCopy& memory_;
    std::vector<Address> stack_;
};

std::unique_ptr<UnwindRule> to_rule(Dwarf_Frame* row) {
    auto rule = std::make_unique<UnwindRule>();
    Dwarf_Op* operations = nullptr;
    std::size_t count = 0;
    const int return_address = dwarf_frame_info(row, nullptr, nullptr, &rule->is_signal_frame);
    if (return_address < 0 || return_address >= int{Registers::count} ||
        dwarf_frame_cfa(row, &operations, &count) != 0)
        return nullptr;
    rule->return_address = return_address;
    rule->frame_address.assign(operations, operations + count);

    for (unsigned number = 0; number < Registers::count; ++number) {
        std::array<Dwarf_Op, 3> room{};
        if (dwarf_frame_register(row, static_cast<int>(number), room.data(), &operations, &count) != 0)
            continue;
        if (count > 0) rule->saved.push_back({number, {operations, operations + count}});
        const bool is_undefined = count == 0 && operations != nullptr;
        if (number == rule->return_address) rule->is_outermost = is_undefined;
    }
    return rule;
}

}  // namespace

std::unique_ptr<UnwindRule> UnwindRule::find(Dwarf_CFI* table, Address address) {
    Dwarf_Frame* row = nullptr;
    if (table == nullptr || dwarf_cfi_addrframe(table, address, &row) != 0) return nullptr;
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(row, std::free);
    return to_rule(row);
}

std::optional<Registers> UnwindRule::caller_of(const Registers& registers, MemoryCopy& memory) const {
    Evaluator evaluator(registers, memory);
    evaluator.frame_address = evaluator.value_of(frame_address);
    if (!evaluator.frame_address) return std::nullopt;

    Registers caller;
    for (unsigned number = 0; number < Registers::count; ++number) {
        if (processor::is_preserved(number)) caller.values[number] = registers.values[number];
    }
    caller.values[processor::stack_pointer] = evaluator.frame_address;
    for (const auto& [number, place] : saved) caller.values[number] = evaluator.value_at(place);
    if (!caller.values[return_address] || !caller.values[processor::stack_pointer]) return std::nullopt;
    caller.pc = processor::plain_code_address(*caller.values[return_address]);
    return caller;
}

}  // namespace debugger_stop
