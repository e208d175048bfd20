#include "name_lookup.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/ranges.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/name_index.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"

namespace debugger_stop {
namespace {

using Item = NameIndex::Item;

bool has_contents(Dwarf_Die entry) {
    return attribute_of(entry, DW_AT_location) || attribute_of(entry, DW_AT_const_value);
}

/// As opposed to a variable that is optimised out.
bool is_defined_elsewhere(Dwarf_Die entry) { return is_declaration(entry) && !has_contents(entry); }

Binding binding_of(const Item& item, Binary* binary) {
    return {tag_of(item.entry) == DW_TAG_enumerator ? Binding::Kind::enumerator : Binding::Kind::variable,
            item.entry, item.owner, binary};
}

std::string full_name(const Item& item) { return item.scope + std::string(text_of(item.entry)); }

/// The program comes first, and then each library. `is_exact` says that the name has all its scopes.
std::optional<Binding> find_in_program(const std::string& name, bool is_exact, const NativeFrame& frame) {
    std::vector<LoadedBinary> files = frame.space->program_and(has_users_code);
    std::erase_if(files, [](const LoadedBinary& file) { return !has_users_code(file.binary->name()); });
    for (const LoadedBinary& file : files) {
        std::vector<const Item*> found = file.binary->names().values(name);
        std::erase_if(found, [&](const Item* item) {
            return is_defined_elsewhere(item->entry) || (is_exact && full_name(*item) != name);
        });
        const auto keep_if_any = [&](const auto& is_better) {
            if (std::ranges::any_of(found, is_better)) std::erase_if(found, std::not_fn(is_better));
        };
        keep_if_any([&](const Item* item) { return full_name(*item) == name; });
        keep_if_any([](const Item* item) { return attribute_of(item->entry, DW_AT_external).has_value(); });
        keep_if_any([](const Item* item) { return has_contents(item->entry); });
        if (found.empty()) continue;

        std::set<std::string> meanings;
        for (const Item* item : found) meanings.insert(full_name(*item));
        if (meanings.size() > 1)
            throw Error("{} could be {}", name, shortened(fmt::to_string(fmt::join(meanings, " or ")), 300));
        const Dwarf_Die entry = found.front()->entry;
        if (found.size() > 1 && attribute_of(entry, DW_AT_location) && !attribute_of(entry, DW_AT_external))
            throw Error("several files have a static variable {}; choose a frame in one of them with --frame",
                        name);
        return binding_of(*found.front(), file.binary);
    }
    return std::nullopt;
}

Binding definition_of(Dwarf_Die declared, const std::string& name, const NativeFrame& frame) {
    return find_in_program(name, true, frame).value_or(Binding{Binding::Kind::symbol, declared});
}

/// What a procedure or a module takes from Fortran's modules, and those from others.
std::optional<Binding> find_used(const std::string& name, const NativeFrame& frame, Dwarf_Die user,
                                 std::set<std::string_view>& seen) {
    NameIndex& names = frame.file.binary->names();
    for (const Dwarf_Die& entry : entries_in(referent_of(user, DW_AT_abstract_origin).value_or(user))) {
        const auto used = referent_of(entry, DW_AT_import);
        if (!used) continue;
        std::optional<Binding> found;
        if (tag_of(entry) == DW_TAG_imported_module && seen.insert(text_of(*used)).second) {
            found = find_in_program(fmt::format("{}::{}", text_of(*used), name), true, frame);
            if (const auto module = found ? std::nullopt : names.definition_of("", text_of(*used)))
                found = find_used(name, frame, *module, seen);
        } else if (tag_of(entry) == DW_TAG_imported_declaration &&
                   (text_of(entry).empty() ? text_of(*used) : text_of(entry)) == name) {
            Dwarf_Die target = *used;
            Dwarf_Die unit;
            for (const Item* item :
                 names.values_in(*dwarf_diecu(&target, &unit, nullptr, nullptr), text_of(target))) {
                if (item->entry.addr == target.addr) found = find_in_program(full_name(*item), true, frame);
            }
        }
        if (found) return found;
    }
    return std::nullopt;
}

/// With its namespaces, its class or its module.
std::string full_name_of(const SourceCall& call, const NativeFrame& frame) {
    const std::string_view symbol = text_of(call.entry(), DW_AT_linkage_name);
    return symbol.empty() ? frame.file.binary->function_at(frame.address) : source_name(symbol);
}

/// In the namespaces, the class or the module round the function, from the innermost.
std::optional<Binding> find_in_unit(const std::string& name, const NativeFrame& frame,
                                    const SourceCall& call) {
    std::vector<const Item*> found = frame.file.binary->names().values_in(frame.place()->unit, name);
    if (found.empty()) return std::nullopt;
    const std::string function = full_name_of(call, frame);
    std::erase_if(found, [&](const Item* item) {
        const std::string full = full_name(*item);
        return !function.starts_with(std::string_view(full).substr(0, full.size() - name.size()));
    });
    if (found.empty()) return std::nullopt;
    const Item& item = *std::ranges::max(found, {}, [](const Item* one) {
        return std::tuple(one->scope.size(), has_contents(one->entry), !is_declaration(one->entry));
    });
    return is_defined_elsewhere(item.entry) ? definition_of(item.entry, full_name(item), frame)
                                            : binding_of(item, frame.file.binary);
}

std::optional<Dwarf_Die> variable_named(std::string_view name, const SourceCall& call) {
    const std::vector<Dwarf_Die> all = variables_of(call);
    const auto found = std::ranges::find(all, name, [](Dwarf_Die entry) { return text_of(entry); });
    return found != all.end() ? std::optional(*found) : std::nullopt;
}

void add_variables(Dwarf_Die scope, std::vector<Dwarf_Die>& all) {
    for (const Dwarf_Die& entry : entries_in(scope)) {
        const int tag = tag_of(entry);
        if (tag == DW_TAG_common_block || tag == DW_TAG_GNU_formal_parameter_pack) add_variables(entry, all);
        if (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter && tag != DW_TAG_constant) continue;
        const std::string_view name = text_of(entry);
        if (!name.empty() &&
            !std::ranges::contains(all, name, [](Dwarf_Die known) { return text_of(known); }))
            all.push_back(entry);
    }
}

}  // namespace

std::vector<Dwarf_Die> variables_of(const SourceCall& call) {
    std::vector<Dwarf_Die> all;
    for (const Dwarf_Die& scope : std::views::reverse(call.scopes)) {
        add_variables(scope, all);
        // An inlined call or a clone leaves out its static variables, and some that are optimised out.
        if (const auto origin = referent_of(scope, DW_AT_abstract_origin)) add_variables(*origin, all);
    }
    return all;
}

std::optional<Type> class_of(const SourceCall& call, const NativeFrame& frame) {
    const auto self = is_fortran(call.entry()) ? std::nullopt : variable_named("this", call);
    if (!self || Type::of(*self, frame).kind() != Type::Kind::pointer) return std::nullopt;
    return Type::of(*self, frame).target();
}

std::optional<Binding> look_up(const std::string& name, Scope::Reach reach, const NativeFrame& frame,
                               const SourceCall* call) {
    if (call != nullptr) {
        const bool is_in_fortran = is_fortran(call->entry());
        const std::string own_name = is_in_fortran ? lower_case(name) : name;
        if (const auto local = variable_named(own_name, *call))
            return is_defined_elsewhere(*local) ? definition_of(*local, own_name, frame)
                                                : Binding{Binding::Kind::variable, *local};
        if (const auto type = class_of(*call, frame); type && has_member(*type, name))
            return Binding{Binding::Kind::member_of_this, *variable_named("this", *call)};
        std::set<std::string_view> modules;
        if (const auto used =
                is_in_fortran ? find_used(own_name, frame, call->entry(), modules) : std::nullopt)
            return used;
        if (const auto found = find_in_unit(own_name, frame, *call)) return found;
        const std::string function = is_in_fortran ? full_name_of(*call, frame) : "";
        const auto module = function.contains("::") ? frame.file.binary->names().definition_of(
                                                          "", function.substr(0, function.find("::")))
                                                    : std::nullopt;
        if (const auto used = module ? find_used(own_name, frame, *module, modules) : std::nullopt)
            return used;
    }
    return reach == Scope::Reach::whole_program ? find_in_program(name, false, frame) : std::nullopt;
}

}  // namespace debugger_stop
