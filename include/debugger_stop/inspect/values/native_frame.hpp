#pragma once

#include "debugger_stop/inspect/symbols/address_space.hpp"
#include "debugger_stop/inspect/symbols/source_index.hpp"
#include "debugger_stop/inspect/values/storage.hpp"

namespace debugger_stop {

/// One call of a thread that is being kept still, as DWARF's locations need it. The functions throw
/// Unavailable.
struct NativeFrame {
    AddressSpace* space = nullptr;
    MemoryCopy* memory = nullptr;
    std::optional<Address>
        thread_pointer;  ///< Nothing if the thread was not paused. Other registers are missing too then.

    LoadedBinary file;
    Address address = 0;  ///< In that file. 0 in a frame that only serves for its global variables.
    Registers registers;
    const NativeFrame* caller = nullptr;

    /// With the registers that a callee may overwrite, as the callee has them. gcc keeps a variable in one of
    /// those across a call only if it knows that the callee does not. clang names the register all the same.
    Registers registers_for_gcc;

    /// Null if DWARF knows no function there.
    const SourcePlace* place() const;

    Storage locate(Dwarf_Die variable) const;

    /// The place that an attribute describes. `object` is the address of the array or the structure that it
    /// is about.
    Storage locate(Dwarf_Attribute attribute, std::optional<Address> object = {}) const;

    /// An attribute such as a bound, which may be a constant, an expression or a variable. Nothing if there
    /// is none.
    std::optional<std::int64_t> number(Dwarf_Die entry, unsigned attribute,
                                       std::optional<Address> object) const;
};

/// Whether a program or library may have variables that its user means.
bool has_users_code(std::string_view path);

}  // namespace debugger_stop
