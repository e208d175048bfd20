#include "source_index.hpp"

#include <dwarf.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/dwarf_children.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"

namespace debugger_stop {
namespace {

std::string text_of(Dwarf_Die entry, unsigned name) {
    Dwarf_Attribute attribute;
    const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
    return text != nullptr ? text : "";
}

Dwarf_Word number_of(Dwarf_Die entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
    return number;
}

std::string function_name(Dwarf_Die entry) {
    const std::string symbol = text_of(entry, DW_AT_linkage_name);
    return symbol.starts_with("_Z") ? source_name(symbol)
                                    : shortened(text_of(entry, DW_AT_name), longest_source_name);
}

bool is_fortran(Dwarf_Die unit) {
    const int language = dwarf_srclang(&unit);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
           language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08;
}

void add_inlined_calls(Dwarf_Die unit, Dwarf_Die scope, Address address, std::vector<Frame>& frames) {
    for (Dwarf_Die child : entries_in(scope)) {
        const int tag = dwarf_tag(&child);
        if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
            dwarf_haspc(&child, address) != 1)
            continue;
        if (tag == DW_TAG_inlined_subroutine) {
            Dwarf_Files* files = nullptr;
            dwarf_getsrcfiles(&unit, &files, nullptr);
            const char* file = dwarf_filesrc(files, number_of(child, DW_AT_call_file), nullptr, nullptr);
            frames.back().file = file != nullptr ? file : "";
            frames.back().line = static_cast<int>(number_of(child, DW_AT_call_line));
            frames.push_back({function_name(child), "", 0, frames.back().module});
        }
        add_inlined_calls(unit, child, address, frames);
    }
}

}  // namespace

void SourceIndex::Ranges::add(Dwarf_Die entry) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;) {
        // The linker gives code that it has discarded the address 0.
        if (start > 1 && start < end) by_start_.try_emplace(start, end, entry);
    }
}

std::optional<Dwarf_Die> SourceIndex::Ranges::find(Address address) const {
    const auto next = by_start_.upper_bound(address);
    if (next == by_start_.begin()) return std::nullopt;
    const auto& [end, entry] = std::prev(next)->second;
    return address < end ? std::optional(entry) : std::nullopt;
}

SourceIndex::SourceIndex(Dwfl_Module* module) : dwarf_(dwfl_module_getdwarf(module, &bias_)) {}

/// Functions also hide in namespaces, classes, Fortran modules and other functions.
void SourceIndex::collect_functions(Dwarf_Die parent, Ranges& functions) {
    for (Dwarf_Die child : entries_in(parent)) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram) functions.add(child);
        if (tag != DW_TAG_inlined_subroutine && dwarf_hasattr(&child, DW_AT_declaration) == 0)
            collect_functions(child, functions);
    }
}

std::optional<Dwarf_Die> SourceIndex::unit_at(Address address) {
    if (Dwarf_Die unit; dwarf_addrdie(dwarf_, address, &unit) != nullptr) return unit;
    if (!units_) {  // clang leaves out the index that dwarf_addrdie needs.
        units_.emplace();
        Dwarf_Die unit;
        for (Dwarf_CU* next = nullptr;
             dwarf_get_units(dwarf_, next, &next, nullptr, nullptr, &unit, nullptr) == 0;)
            units_->add(unit);
    }
    return units_->find(address);
}

/// With -gsplit-dwarf a unit keeps only its addresses and lines. Its functions are in a .dwo file.
Dwarf_Die SourceIndex::contents_of(Dwarf_Die unit) {
    std::uint8_t type = 0;
    Dwarf_Die split{};
    if (dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr) != 0 ||
        type != DW_UT_skeleton)
        return unit;
    lacks_split_unit_ |= split.addr == nullptr;
    return split.addr != nullptr ? split : unit;
}

std::vector<Frame> SourceIndex::frames_at(Address address, Frame function) {
    std::vector<Frame> frames{std::move(function)};
    address -= bias_;
    auto unit = dwarf_ != nullptr ? unit_at(address) : std::nullopt;
    if (!unit) return frames;

    const Dwarf_Die contents = contents_of(*unit);
    const auto [functions, is_new] = functions_by_unit_.try_emplace(dwarf_dieoffset(&*unit));
    if (is_new) collect_functions(contents, functions->second);
    if (const auto entry = functions->second.find(address)) {
        // Outside modules, Fortran's symbols are such as "solve_" and "MAIN__".
        std::string& name = frames.front().function;
        if (name.empty() || (is_fortran(contents) && name.ends_with('_'))) name = function_name(*entry);
        add_inlined_calls(*unit, *entry, address, frames);
    }
    if (Dwarf_Line* line = dwarf_getsrc_die(&*unit, address);
        line != nullptr && dwarf_linesrc(line, nullptr, nullptr) != nullptr) {
        frames.back().file = dwarf_linesrc(line, nullptr, nullptr);
        dwarf_lineno(line, &frames.back().line);
    }
    return frames;
}

}  // namespace debugger_stop
