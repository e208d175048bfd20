// Reading DWARF's entries. An attribute may also come from the entry that this one is an instance or the
// definition of.
#pragma once

#include <dwarf.h>

#include <optional>
#include <string_view>
#include <vector>

#include <elfutils/libdw.h>

namespace debugger_stop {

std::vector<Dwarf_Die> entries_in(Dwarf_Die parent);

inline int tag_of(Dwarf_Die entry) { return dwarf_tag(&entry); }

std::optional<Dwarf_Attribute> attribute_of(Dwarf_Die entry, unsigned name);

/// Empty if it has none.
std::string_view text_of(Dwarf_Die entry, unsigned name = DW_AT_name);

/// Nothing unless it is a constant.
std::optional<Dwarf_Word> constant_of(Dwarf_Die entry, unsigned name);

/// The entry that the attribute refers to.
std::optional<Dwarf_Die> referent_of(Dwarf_Die entry, unsigned name);

/// Only of the entry itself.
inline bool is_declaration(Dwarf_Die entry) { return dwarf_hasattr(&entry, DW_AT_declaration) != 0; }

inline bool is_record_type(Dwarf_Die entry) {
    const int tag = tag_of(entry);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/// Whether the entry's unit is Fortran's.
bool is_fortran(Dwarf_Die entry);

}  // namespace debugger_stop
