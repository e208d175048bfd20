#pragma once

#include <map>
#include <vector>

#include <elfutils/libdwfl.h>

#include "debugger_stop/model/stack_set.hpp"
#include "debugger_stop/os/processor.hpp"

namespace debugger_stop {

/// Finds lines and inlined calls in a module's DWARF. Each compilation unit is walked at most once.
class SourceIndex {
public:
    explicit SourceIndex(Dwfl_Module* module);

    /// `function` is what the symbol table knows. Outermost first.
    std::vector<Frame> frames_at(Address address, Frame function);

    /// False if the module has no DWARF, or lacked a part of it that frames_at() needed.
    bool has_all_dwarf() const { return dwarf_ != nullptr && !lacks_split_unit_; }

private:
    /// Entries by the address ranges that they cover.
    class Ranges {
    public:
        void add(Dwarf_Die entry);
        std::optional<Dwarf_Die> find(Address address) const;

    private:
        std::map<Address, std::pair<Address, Dwarf_Die>> by_start_;
    };

    static void collect_functions(Dwarf_Die parent, Ranges& functions);
    std::optional<Dwarf_Die> unit_at(Address address);
    Dwarf_Die contents_of(Dwarf_Die unit);

    Dwarf_Addr bias_ = 0;
    Dwarf* dwarf_;
    bool lacks_split_unit_ = false;
    std::optional<Ranges> units_;
    std::map<Dwarf_Off, Ranges> functions_by_unit_;
};

}  // namespace debugger_stop
