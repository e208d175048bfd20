#include "debugger_stop/inspect/symbols/name_index.hpp"

#include <ranges>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {

void NameIndex::add(Unit& unit, Dwarf_Die parent, const std::string& scope, int depth) {
    constexpr int deepest = 16;
    if (depth == deepest) return;
    for (const Dwarf_Die& entry : entries_in(parent)) {
        const int tag = tag_of(entry);
        const auto inner_scope = [&] {
            return text_of(entry).empty() ? scope : scope + std::string(text_of(entry)) + "::";
        };
        if (tag == DW_TAG_variable || tag == DW_TAG_constant ||
            (tag == DW_TAG_member && is_declaration(entry))) {
            // gcc declares a variable within its scope, and defines it outside.
            if (is_declaration(entry)) unit.scopes_of_declarations[entry.addr] = scope;
            const auto declared = unit.scopes_of_declarations.find(
                referent_of(entry, DW_AT_specification).value_or(Dwarf_Die{}).addr);
            unit.values.emplace(
                text_of(entry),
                Item{entry, declared != unit.scopes_of_declarations.end() ? declared->second : scope});
        } else if (tag == DW_TAG_enumeration_type) {
            const std::string inside = attribute_of(entry, DW_AT_enum_class) ? inner_scope() : scope;
            for (const Dwarf_Die& enumerator : entries_in(entry))
                unit.values.emplace(text_of(enumerator), Item{enumerator, inside, entry});
        } else if (is_record_type(entry)) {
            unit.types.emplace(text_of(entry), Item{entry, scope});
            add(unit, entry, inner_scope(), depth + 1);
        } else if (tag == DW_TAG_module || (tag == DW_TAG_namespace && text_of(entry) != "std" &&
                                            !text_of(entry).starts_with("__"))) {
            if (tag == DW_TAG_module) unit.types.emplace(text_of(entry), Item{entry, scope});
            add(unit, entry, inner_scope(), depth + 1);
        } else if (tag == DW_TAG_imported_unit) {  // dwz moves what units share into units of its own.
            if (const auto shared = referent_of(entry, DW_AT_import)) add(unit, *shared, scope, depth + 1);
        }
    }
}

const NameIndex::Unit& NameIndex::indexed(Dwarf_Die unit) {
    const Dwarf_Die contents = source_.contents_of(unit);
    const auto [known, is_new] = units_.try_emplace(contents.addr);
    if (is_new) {
        known->second.is_fortran = is_fortran(contents);
        add(known->second, contents, "", 0);
    }
    return known->second;
}

std::vector<const NameIndex::Item*> NameIndex::values_in(Dwarf_Die unit, std::string_view name) {
    const Unit& index = indexed(unit);
    const std::string wanted = index.is_fortran ? lower_case(name) : std::string(name);
    const std::size_t last = wanted.rfind(':') + 1;
    const std::string scope = "::" + wanted.substr(0, last);
    std::vector<const Item*> found;
    const auto [first, end] = index.values.equal_range(std::string_view(wanted).substr(last));
    for (const Item& item : std::ranges::subrange(first, end) | std::views::values) {
        if (("::" + item.scope).ends_with(scope)) found.push_back(&item);
    }
    return found;
}

std::vector<const NameIndex::Item*> NameIndex::values(std::string_view name) {
    std::vector<const Item*> found;
    for (const Dwarf_Die& unit : source_.units()) found.append_range(values_in(unit, name));
    return found;
}

std::vector<std::string> NameIndex::value_names() {
    std::vector<std::string> names;
    for (const Dwarf_Die& unit : source_.units()) {
        for (const std::string_view name : indexed(unit).values | std::views::keys) names.emplace_back(name);
    }
    return names;
}

std::optional<Dwarf_Die> NameIndex::definition_of(std::string_view scope, std::string_view name) {
    for (const Dwarf_Die& unit : source_.units()) {
        const auto [first, end] = indexed(unit).types.equal_range(name);
        for (const Item& item : std::ranges::subrange(first, end) | std::views::values) {
            if (item.scope == scope && !is_declaration(item.entry)) return item.entry;
        }
    }
    return std::nullopt;
}

std::optional<std::string> NameIndex::scope_of(Dwarf_Die type) {
    Dwarf_Die unit;
    if (dwarf_diecu(&type, &unit, nullptr, nullptr) == nullptr) return std::nullopt;
    const auto [first, end] = indexed(unit).types.equal_range(text_of(type));
    for (const Item& item : std::ranges::subrange(first, end) | std::views::values) {
        if (item.entry.addr == type.addr) return item.scope;
    }
    return std::nullopt;
}

}  // namespace debugger_stop
