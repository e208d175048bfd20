#pragma once

#include <gelf.h>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "debugger_stop/os/processor.hpp"

namespace debugger_stop {

/// One of an ELF file's own tables of symbols, read where it lies. A table can have half a million symbols
/// and 70 MB of names, so only the names that are needed are touched.
class SymbolTable {
public:
    /// SHT_SYMTAB or SHT_DYNSYM. It is empty if the file has no such section.
    SymbolTable(Elf* elf, GElf_Word type);

    bool empty() const { return symbols_.empty(); }

    /// Empty if the table is damaged.
    std::string_view name_of(const Elf64_Sym& symbol) const;

    /// Also one that the file only uses. Null if there is none.
    const Elf64_Sym* find(std::string_view name) const;

    /// Only one that it defines, through the loader's hash table if that is this table's.
    const Elf64_Sym* find_defined(std::string_view name) const;

    /// The last function to start at or before the address, and of aliases the preferred one. Null if there
    /// is none.
    const Elf64_Sym* function_before(Address address);

private:
    void index_functions();

    std::span<const Elf64_Sym> symbols_;
    std::string_view names_;
    std::span<const std::uint32_t> hashes_;

    /// A list of the functions that start in each block of addresses. Each link is an index, and 0 ends it.
    std::vector<std::uint32_t> first_in_block_;
    std::vector<std::uint32_t> next_in_block_;
};

bool is_function(const Elf64_Sym& symbol);

/// Of aliases, the name that programs call has the highest: read, and not __read or __libc_read.
int preference_for(const Elf64_Sym& symbol, std::string_view name);

}  // namespace debugger_stop
