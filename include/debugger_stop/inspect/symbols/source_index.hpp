#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "debugger_stop/inspect/symbols/dwarf_entries.hpp"
#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// A function, or a call that is inlined in one, at one address.
struct SourceCall {
    std::vector<Dwarf_Die> scopes;  ///< Its own entry, and then each block round the address.

    Dwarf_Die entry() const { return scopes.front(); }
};

/// What DWARF says of one address.
struct SourcePlace {
    Dwarf_Die unit;                 ///< That has its lines.
    std::vector<SourceCall> calls;  ///< The function, and then each inlined call. Empty if it is in none.
};

/// Finds lines, blocks and inlined calls in a file's DWARF. Each compilation unit is walked at most once, and
/// each address is looked up once. Addresses are the file's own.
class SourceIndex {
public:
    /// It may be null.
    explicit SourceIndex(Dwarf* dwarf) : dwarf_(dwarf) {}

    /// Null if no unit covers the address.
    const SourcePlace* place_at(Address address);

    /// One for each of the place's calls. `function` is what the symbol table knows.
    std::vector<Frame> frames_at(Address address, Frame function);

    std::optional<Dwarf_Die> unit_at(Address address);
    const std::vector<Dwarf_Die>& units();

    /// With -gsplit-dwarf a unit keeps only its addresses and lines. Its contents are in a .dwo file.
    Dwarf_Die contents_of(Dwarf_Die unit);

    /// False if the file has no DWARF, or lacked a part of it that was needed.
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

    Dwarf* dwarf_;
    bool lacks_split_unit_ = false;
    std::optional<std::vector<Dwarf_Die>> units_;
    std::optional<Ranges> unit_ranges_;
    std::map<Dwarf_Off, Ranges> functions_by_unit_;
    std::unordered_map<Address, SourcePlace> places_;
};

struct AddressRange {
    Address start = 0;
    Address end = 0;
};

/// The code of a unit, a function or a block.
std::vector<AddressRange> ranges_of(Dwarf_Die entry);

/// The path of the file that an attribute such as DW_AT_call_file names. Empty if it is not known.
std::string_view file_of(Dwarf_Die entry, unsigned attribute);

}  // namespace debugger_stop
