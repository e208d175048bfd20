// The rules by which a name is found in C, C++ and Fortran.
#pragma once

#include "debugger_stop/inspect/values/scope.hpp"

namespace debugger_stop {

/// The arguments and local variables of a call, from its innermost block outwards.
std::vector<Dwarf_Die> variables_of(const SourceCall& call);

/// The type that the call's `this` points to. Nothing outside a method.
std::optional<Type> class_of(const SourceCall& call, const NativeFrame& frame);

/// `call` is null for a frame with no place. Throws if the name could mean several variables.
std::optional<Binding> look_up(const std::string& name, Scope::Reach reach, const NativeFrame& frame,
                               const SourceCall* call);

}  // namespace debugger_stop
