#pragma once

#include <unordered_map>

#include <elfutils/libdw.h>

#include "debugger_stop/inspect/image/memory_copy.hpp"
#include "debugger_stop/inspect/symbols/binary.hpp"

namespace debugger_stop {

struct Field {
    std::size_t offset = 0;
    std::size_t size = 0;

    /// These two read it from the structure at `base`, and give nothing but zeros if they cannot.
    std::uint64_t number(MemoryCopy& memory, Address base) const;
    std::string text(MemoryCopy& memory, Address base) const;
};

class CType {
public:
    explicit CType(const Dwarf_Die& definition) : definition_(definition) {}

    std::size_t size() const;
    /// A member, or one of a member's: "super.size".
    std::optional<Field> field(std::string_view path) const;

private:
    Dwarf_Die definition_;
};

/// The C types and enumerators that a binary's DWARF defines, by name.
class CTypes {
public:
    explicit CTypes(const Binary& binary);

    const CType* find(std::string_view name) const;
    /// These throw if there is no such thing.
    const CType& type(std::string_view name) const;
    Field field(std::string_view type, std::string_view path) const;
    std::uint64_t constant(std::string_view name) const;

private:
    void index(Dwarf* dwarf);
    void index(Dwarf_Die entry);

    std::unordered_map<std::string_view, CType> types_;
    std::unordered_map<std::string_view, std::string_view> names_of_incomplete_types_;
    std::unordered_map<std::string_view, std::uint64_t> constants_;
};

}  // namespace debugger_stop
