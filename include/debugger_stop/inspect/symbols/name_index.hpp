#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "debugger_stop/inspect/symbols/source_index.hpp"

namespace debugger_stop {

/// The variables, enumerators and types that a file's DWARF has outside its functions, by name. Each unit is
/// walked when it is first searched. The standard library's namespaces are left out.
class NameIndex {
public:
    struct Item {
        Dwarf_Die entry;
        std::string scope;  ///< Its namespaces, classes or module: "solver::Grid::".
        Dwarf_Die owner;    ///< For an enumerator, its type.
    };

    explicit NameIndex(SourceIndex& source) : source_(source) {}

    /// The variables and enumerators of that name, which may have some of its scopes before it. Fortran's may
    /// be in any case.
    std::vector<const Item*> values_in(Dwarf_Die unit, std::string_view name);
    std::vector<const Item*> values(std::string_view name);

    /// Of all of those.
    std::vector<std::string> value_names();

    /// Of a type that some unit only declares, or of a Fortran module.
    std::optional<Dwarf_Die> definition_of(std::string_view scope, std::string_view name);

    /// Of a type outside a function. Nothing for one of the standard library's.
    std::optional<std::string> scope_of(Dwarf_Die type);

private:
    struct Unit {
        bool is_fortran = false;
        std::unordered_multimap<std::string_view, Item> values;
        std::unordered_multimap<std::string_view, Item> types;
        std::unordered_map<const void*, std::string> scopes_of_declarations;
    };

    const Unit& indexed(Dwarf_Die unit);
    static void add(Unit& unit, Dwarf_Die parent, const std::string& scope, int depth);

    SourceIndex& source_;
    std::unordered_map<const void*, Unit> units_;
};

}  // namespace debugger_stop
