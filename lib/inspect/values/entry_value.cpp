#include "entry_value.hpp"

#include <algorithm>

#include "debugger_stop/inspect/symbols/dwarf_machine.hpp"

namespace debugger_stop {
namespace {

// DWARF 5 has taken these entries over from GNU, under other names.
std::optional<Dwarf_Attribute> either_of(Dwarf_Die entry, unsigned standard, unsigned gnu) {
    return attribute_of(entry, standard).or_else([&] { return attribute_of(entry, gnu); });
}

void add_call_sites(Dwarf_Die scope, std::vector<Dwarf_Die>& sites) {
    for (const Dwarf_Die& child : entries_in(scope)) {
        const int tag = tag_of(child);
        if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) sites.push_back(child);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) add_call_sites(child, sites);
    }
}

std::vector<Dwarf_Die> call_sites_of(const NativeFrame& frame) {
    std::vector<Dwarf_Die> sites;
    if (const SourcePlace* place = frame.place()) add_call_sites(place->calls.front().entry(), sites);
    return sites;
}

bool returns_to(Dwarf_Die site, Address address) {
    auto attribute = either_of(site, DW_AT_call_return_pc, DW_AT_low_pc);
    Dwarf_Addr found = 0;
    return attribute && dwarf_formaddr(&*attribute, &found) == 0 && found == address;
}

/// A clone such as `solve.part.0` has the name of the function that may have jumped to it.
bool calls_directly(Dwarf_Die site, const NativeFrame& frame) {
    const NativeFrame& caller = *frame.caller;
    const auto symbol = frame.file.binary->symbol_at(frame.address);
    if (!symbol) return false;
    const Address next = caller.address + 1;
    if (caller.file.binary == frame.file.binary &&
        processor::direct_call_target(caller.file.binary->code_at(next - sizeof(Address), sizeof(Address)),
                                      next) == symbol->start)
        return true;
    const auto callee = referent_of(site, DW_AT_call_origin).or_else([&] {
        return referent_of(site, DW_AT_abstract_origin);
    });
    return callee &&
           (text_of(*callee, DW_AT_linkage_name) == symbol->name || text_of(*callee) == symbol->name);
}

}  // namespace

std::optional<Dwarf_Attribute> callers_value_for(const NativeFrame& frame, Dwarf_Word register_number) {
    if (frame.caller == nullptr || frame.caller->file.binary == nullptr ||
        !has_users_code(frame.caller->file.binary->name()))
        return std::nullopt;
    const std::vector<Dwarf_Die> sites = call_sites_of(*frame.caller);
    const auto site = std::ranges::find_if(
        sites, [&](Dwarf_Die one) { return returns_to(one, frame.caller->address + 1); });
    // A function that ends in a jump may have come round to itself again.
    const auto is_jump = [](Dwarf_Die one) {
        return either_of(one, DW_AT_call_tail_call, DW_AT_GNU_tail_call).has_value();
    };
    if (site == sites.end() || !calls_directly(*site, frame) ||
        std::ranges::any_of(call_sites_of(frame), is_jump))
        return std::nullopt;

    for (const Dwarf_Die& parameter : entries_in(*site)) {
        auto location = attribute_of(parameter, DW_AT_location);
        Dwarf_Op* operations = nullptr;
        std::size_t count = 0;
        if (location && dwarf_getlocation(&*location, &operations, &count) == 0 && count == 1 &&
            DwarfMachine::register_named_by(*operations) == register_number)
            return either_of(parameter, DW_AT_call_value, DW_AT_GNU_call_site_value);
    }
    return std::nullopt;
}

}  // namespace debugger_stop
