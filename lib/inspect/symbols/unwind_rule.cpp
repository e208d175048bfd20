// libdwfl can unwind by itself, but only with a session for each process, which reads every binary again.

#include "debugger_stop/inspect/symbols/unwind_rule.hpp"

#include <dwarf.h>

#include <cstdlib>

#include "debugger_stop/inspect/symbols/dwarf_machine.hpp"

namespace debugger_stop {
namespace {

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
    DwarfMachine machine(registers, memory);
    machine.frame_address = machine.value_of(frame_address);
    if (!machine.frame_address) return std::nullopt;

    Registers caller;
    for (unsigned number = 0; number < Registers::count; ++number) {
        if (processor::is_preserved(number)) caller.values[number] = registers.values[number];
    }
    caller.values[processor::stack_pointer] = machine.frame_address;
    for (const auto& [number, place] : saved) {
        // An expression gives the place of a register's value, unless it ends by saying otherwise.
        const auto value = machine.value_of(place);
        const bool is_value = place.back().atom == DW_OP_stack_value || place.back().atom == DW_OP_regx;
        caller.values[number] = !value || is_value ? value : memory.word_at(*value);
    }
    if (!caller.values[return_address] || !caller.values[processor::stack_pointer]) return std::nullopt;
    caller.pc = processor::plain_code_address(*caller.values[return_address]);
    return caller;
}

}  // namespace debugger_stop
