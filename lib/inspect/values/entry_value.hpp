#pragma once

#include "debugger_stop/inspect/values/native_frame.hpp"

namespace debugger_stop {

/// An optimised function may have lost an argument that its caller can still work out. This gives the
/// caller's expression for what it passed in that register. Nothing if the caller does not say, or may have
/// called another function that then jumped to this one.
std::optional<Dwarf_Attribute> callers_value_for(const NativeFrame& frame, Dwarf_Word register_number);

}  // namespace debugger_stop
