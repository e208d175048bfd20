#include "debugger_stop/inspect/values/c_types.hpp"

#include <dwarf.h>

#include <elfutils/libdwfl.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/dwarf_children.hpp"

namespace debugger_stop {
namespace {

std::string_view name_in(Dwarf_Die entry) {
    const char* name = dwarf_diename(&entry);
    return name != nullptr ? name : "";
}

std::uint64_t attribute_of(Dwarf_Die entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value) == 0) return value;
    // DWARF 2 gives a member's offset as an expression.
    Dwarf_Op* expression = nullptr;
    std::size_t length = 0;
    const bool is_sum = dwarf_getlocation(dwarf_attr(&entry, name, &attribute), &expression, &length) == 0 &&
                        length == 1 && expression->atom == DW_OP_plus_uconst;
    return is_sum ? expression->number : 0;
}

/// The type of a member or typedef, without its typedefs and qualifiers.
std::optional<Dwarf_Die> plain_type_of(Dwarf_Die entry) {
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (dwarf_formref_die(dwarf_attr(&entry, DW_AT_type, &attribute), &type) == nullptr) return std::nullopt;
    return dwarf_peel_type(&type, &type) == 0 ? std::optional(type) : std::nullopt;
}

}  // namespace

std::uint64_t Field::number(MemoryCopy& memory, Address base) const {
    return memory.word_at(base + offset, size).value_or(0);
}

std::string Field::text(MemoryCopy& memory, Address base) const {
    const std::string_view bytes = memory.bytes_at(base + offset, size).value_or("");
    return std::string(bytes.substr(0, bytes.find('\0')));
}

std::size_t CType::size() const {
    Dwarf_Die definition = definition_;
    Dwarf_Word size = 0;
    return dwarf_aggregate_size(&definition, &size) == 0 ? size : 0;
}

std::optional<Field> CType::field(std::string_view path) const {
    const std::string_view first = path.substr(0, path.find('.'));
    for (Dwarf_Die member : entries_in(definition_)) {
        const bool is_anonymous = name_in(member).empty();
        if (dwarf_tag(&member) != DW_TAG_member || (!is_anonymous && name_in(member) != first)) continue;
        const auto type = plain_type_of(member);
        if (!type) continue;
        const auto found = is_anonymous    ? CType(*type).field(path)
                           : first == path ? Field{0, CType(*type).size()}
                                           : CType(*type).field(path.substr(first.size() + 1));
        if (found)
            return Field{found->offset + attribute_of(member, DW_AT_data_member_location), found->size};
    }
    return std::nullopt;
}

CTypes::CTypes(const Binary& binary) {
    Dwarf_Addr bias = 0;
    Dwarf* dwarf = dwfl_module_getdwarf(binary.module(), &bias);
    index(dwarf);
    index(dwarf_getalt(dwarf));  // Distributions move what their libraries share to a further file.
}

void CTypes::index(Dwarf* dwarf) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die top;
    while (dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &top, nullptr) == 0) {
        for (const Dwarf_Die& entry : entries_in(top)) index(entry);
    }
}

void CTypes::index(Dwarf_Die entry) {
    const int tag = dwarf_tag(&entry);
    if (tag == DW_TAG_enumeration_type) {
        for (const Dwarf_Die& enumerator : entries_in(entry))
            constants_.emplace(name_in(enumerator), attribute_of(enumerator, DW_AT_const_value));
    }
    if (tag != DW_TAG_typedef && tag != DW_TAG_structure_type && tag != DW_TAG_union_type) return;
    auto definition = tag == DW_TAG_typedef ? plain_type_of(entry) : entry;
    if (!definition) return;
    if (dwarf_hasattr(&*definition, DW_AT_declaration) == 0) {
        types_.emplace(name_in(entry), *definition);
    } else {
        names_of_incomplete_types_.emplace(name_in(entry), name_in(*definition));
    }
}

const CType* CTypes::find(std::string_view name) const {
    auto found = types_.find(name);
    if (const auto other = names_of_incomplete_types_.find(name);
        found == types_.end() && other != names_of_incomplete_types_.end())
        found = types_.find(other->second);
    return found != types_.end() ? &found->second : nullptr;
}

const CType& CTypes::type(std::string_view name) const {
    const CType* found = find(name);
    if (found == nullptr) throw Error("its MPI's debug information lacks the type {}", name);
    return *found;
}

Field CTypes::field(std::string_view type, std::string_view path) const {
    const auto found = this->type(type).field(path);
    if (!found) throw Error("its MPI's type {} lacks the member {}", type, path);
    return *found;
}

std::uint64_t CTypes::constant(std::string_view name) const {
    const auto found = constants_.find(name);
    if (found == constants_.end()) throw Error("its MPI's debug information lacks the constant {}", name);
    return found->second;
}

}  // namespace debugger_stop
