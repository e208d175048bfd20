#include "debugger_stop/inspect/values/c_types.hpp"

#include <dwarf.h>

#include <elfutils/libdwfl.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/dwarf_entries.hpp"

namespace debugger_stop {
namespace {

std::uint64_t offset_of_member(Dwarf_Die member) {
    if (const auto offset = constant_of(member, DW_AT_data_member_location)) return *offset;
    // DWARF 2 gives it as an expression.
    auto attribute = attribute_of(member, DW_AT_data_member_location);
    Dwarf_Op* expression = nullptr;
    std::size_t length = 0;
    const bool is_sum = attribute && dwarf_getlocation(&*attribute, &expression, &length) == 0 &&
                        length == 1 && expression->atom == DW_OP_plus_uconst;
    return is_sum ? expression->number : 0;
}

/// The type of a member or typedef, without its typedefs and qualifiers.
std::optional<Dwarf_Die> plain_type_of(Dwarf_Die entry) {
    auto type = referent_of(entry, DW_AT_type);
    return type && dwarf_peel_type(&*type, &*type) == 0 ? type : std::nullopt;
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
        const bool is_anonymous = text_of(member).empty();
        if (dwarf_tag(&member) != DW_TAG_member || (!is_anonymous && text_of(member) != first)) continue;
        const auto type = plain_type_of(member);
        if (!type) continue;
        const auto found = is_anonymous    ? CType(*type).field(path)
                           : first == path ? Field{0, CType(*type).size()}
                                           : CType(*type).field(path.substr(first.size() + 1));
        if (found) return Field{found->offset + offset_of_member(member), found->size};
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
            constants_.emplace(text_of(enumerator), constant_of(enumerator, DW_AT_const_value).value_or(0));
    }
    if (tag != DW_TAG_typedef && tag != DW_TAG_structure_type && tag != DW_TAG_union_type) return;
    auto definition = tag == DW_TAG_typedef ? plain_type_of(entry) : entry;
    if (!definition) return;
    if (dwarf_hasattr(&*definition, DW_AT_declaration) == 0) {
        types_.emplace(text_of(entry), *definition);
    } else {
        names_of_incomplete_types_.emplace(text_of(entry), text_of(*definition));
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
