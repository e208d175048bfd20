#include "debugger_stop/inspect/symbols/source_index.hpp"

#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"

namespace debugger_stop {
namespace {

std::string function_name(Dwarf_Die entry) {
    const std::string_view symbol = text_of(entry, DW_AT_linkage_name);
    return symbol.starts_with("_Z") ? source_name(symbol) : shortened(text_of(entry), longest_source_name);
}

void add_scopes(Dwarf_Die scope, Address address, std::vector<SourceCall>& calls) {
    for (Dwarf_Die child : entries_in(scope)) {
        const int tag = dwarf_tag(&child);
        if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
            dwarf_haspc(&child, address) != 1)
            continue;
        (tag == DW_TAG_lexical_block ? calls.back() : calls.emplace_back()).scopes.push_back(child);
        add_scopes(child, address, calls);
    }
}

}  // namespace

std::vector<AddressRange> ranges_of(Dwarf_Die entry) {
    std::vector<AddressRange> ranges;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;) {
        // The linker gives code that it has discarded the address 0.
        if (start > 1 && start < end) ranges.push_back({start, end});
    }
    return ranges;
}

std::string_view file_of(Dwarf_Die entry, unsigned attribute) {
    // With link-time optimisation it may come from another unit, which has its own list of files.
    const auto found = attribute_of(entry, attribute);
    const auto number = constant_of(entry, attribute);
    Dwarf_Die unit;
    Dwarf_Files* files = nullptr;
    if (!number ||
        dwarf_cu_die(found->cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr ||
        dwarf_getsrcfiles(&unit, &files, nullptr) != 0)
        return "";
    const char* path = dwarf_filesrc(files, *number, nullptr, nullptr);
    return path != nullptr ? path : "";
}

void SourceIndex::Ranges::add(Dwarf_Die entry) {
    for (const auto [start, end] : ranges_of(entry)) by_start_.try_emplace(start, end, entry);
}

std::optional<Dwarf_Die> SourceIndex::Ranges::find(Address address) const {
    const auto next = by_start_.upper_bound(address);
    if (next == by_start_.begin()) return std::nullopt;
    const auto& [end, entry] = std::prev(next)->second;
    return address < end ? std::optional(entry) : std::nullopt;
}

/// Functions also hide in namespaces, classes, Fortran modules and other functions.
void SourceIndex::collect_functions(Dwarf_Die parent, Ranges& functions) {
    for (const Dwarf_Die& child : entries_in(parent)) {
        const int tag = tag_of(child);
        if (tag == DW_TAG_subprogram) functions.add(child);
        if (tag != DW_TAG_inlined_subroutine && !is_declaration(child)) collect_functions(child, functions);
    }
}

const std::vector<Dwarf_Die>& SourceIndex::units() {
    if (units_) return *units_;
    units_.emplace();
    Dwarf_Die unit;
    for (Dwarf_CU* next = nullptr;
         dwarf_get_units(dwarf_, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
        if (unit.addr != nullptr) units_->push_back(unit);
    }
    return *units_;
}

std::optional<Dwarf_Die> SourceIndex::unit_at(Address address) {
    if (dwarf_ == nullptr) return std::nullopt;
    if (Dwarf_Die unit; dwarf_addrdie(dwarf_, address, &unit) != nullptr) return unit;
    if (!unit_ranges_) {  // clang leaves out the index that dwarf_addrdie needs.
        unit_ranges_.emplace();
        for (const Dwarf_Die& unit : units()) unit_ranges_->add(unit);
    }
    return unit_ranges_->find(address);
}

Dwarf_Die SourceIndex::contents_of(Dwarf_Die unit) {
    std::uint8_t type = 0;
    Dwarf_Die split{};
    if (dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr) != 0 ||
        type != DW_UT_skeleton)
        return unit;
    lacks_split_unit_ |= split.addr == nullptr;
    return split.addr != nullptr ? split : unit;
}

const SourcePlace* SourceIndex::place_at(Address address) {
    if (const auto known = places_.find(address); known != places_.end()) return &known->second;
    auto unit = unit_at(address);
    if (!unit) return nullptr;

    const auto [functions, is_new] = functions_by_unit_.try_emplace(dwarf_dieoffset(&*unit));
    if (is_new) collect_functions(contents_of(*unit), functions->second);
    SourcePlace& place = places_[address] = {*unit};
    if (const auto function = functions->second.find(address)) {
        place.calls.push_back({{*function}});
        add_scopes(*function, address, place.calls);
    }
    return &place;
}

std::vector<Frame> SourceIndex::frames_at(Address address, Frame function) {
    std::vector<Frame> frames{std::move(function)};
    const SourcePlace* place = place_at(address);
    if (place == nullptr) return frames;

    // Outside modules, Fortran's symbols are such as "solve_" and "MAIN__".
    if (std::string& name = frames.front().function;
        !place->calls.empty() &&
        (name.empty() || (is_fortran(place->calls.front().entry()) && name.ends_with('_'))))
        name = function_name(place->calls.front().entry());
    for (const SourceCall& call : place->calls | std::views::drop(1)) {
        frames.back().file = file_of(call.entry(), DW_AT_call_file);
        frames.back().line = static_cast<int>(constant_of(call.entry(), DW_AT_call_line).value_or(0));
        frames.push_back({function_name(call.entry()), "", 0, frames.back().module});
    }
    Dwarf_Die unit = place->unit;
    if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
        line != nullptr && dwarf_linesrc(line, nullptr, nullptr) != nullptr) {
        frames.back().file = dwarf_linesrc(line, nullptr, nullptr);
        dwarf_lineno(line, &frames.back().line);
    }
    return frames;
}

}  // namespace debugger_stop
