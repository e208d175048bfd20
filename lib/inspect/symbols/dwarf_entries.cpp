#include "debugger_stop/inspect/symbols/dwarf_entries.hpp"

namespace debugger_stop {

std::vector<Dwarf_Die> entries_in(Dwarf_Die parent) {
    std::vector<Dwarf_Die> children;
    Dwarf_Die child;
    for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child))
        children.push_back(child);
    return children;
}

std::optional<Dwarf_Attribute> attribute_of(Dwarf_Die entry, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_attr_integrate(&entry, name, &attribute) != nullptr ? std::optional(attribute)
                                                                     : std::nullopt;
}

std::string_view text_of(Dwarf_Die entry, unsigned name) {
    auto attribute = attribute_of(entry, name);
    const char* text = attribute ? dwarf_formstring(&*attribute) : nullptr;
    return text != nullptr ? text : "";
}

std::optional<Dwarf_Word> constant_of(Dwarf_Die entry, unsigned name) {
    auto attribute = attribute_of(entry, name);
    Dwarf_Word number = 0;
    const bool is_constant = attribute && attribute->form != DW_FORM_sec_offset &&
                             attribute->form != DW_FORM_loclistx &&
                             dwarf_formudata(&*attribute, &number) == 0;
    return is_constant ? std::optional(number) : std::nullopt;
}

std::optional<Dwarf_Die> referent_of(Dwarf_Die entry, unsigned name) {
    auto attribute = attribute_of(entry, name);
    Dwarf_Die referent;
    return attribute && dwarf_formref_die(&*attribute, &referent) != nullptr ? std::optional(referent)
                                                                             : std::nullopt;
}

bool is_fortran(Dwarf_Die entry) {
    constexpr int fortran_2018 = 0x2d;
    Dwarf_Die unit;
    const int language = dwarf_diecu(&entry, &unit, nullptr, nullptr) != nullptr ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
           language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08 || language == fortran_2018;
}

}  // namespace debugger_stop
