#pragma once

#include <memory>
#include <vector>

#include <elfutils/libdwfl.h>

#include "debugger_stop/inspect/image/memory_copy.hpp"

namespace debugger_stop {

/// How to get from the registers at one instruction to those of the caller: a row of DWARF's call frame
/// table.
struct UnwindRule {
    using Expression = std::vector<Dwarf_Op>;

    struct Saved {
        unsigned number = 0;
        Expression place;
    };

    Expression frame_address;
    std::vector<Saved> saved;
    unsigned return_address = 0;  ///< The register that holds it, once restored.
    bool is_outermost = false;
    bool is_signal_frame = false;

    /// Null if the table is, or has no row for the address.
    static std::unique_ptr<UnwindRule> find(Dwarf_CFI* table, Address address);

    /// Nothing if a register or a word of memory that it takes is unknown.
    std::optional<Registers> caller_of(const Registers& registers, MemoryCopy& memory) const;
};

}  // namespace debugger_stop
