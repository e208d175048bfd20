#pragma once

#include "debugger_stop/inspect/values/value.hpp"

namespace debugger_stop {

/// What a vector, an array, a string, a complex number or a smart pointer of the C++ library holds. Nothing
/// for any other structure.
std::optional<Value> contents_of(const Object& record);

bool is_standard_string(const Type& record);

/// Reads no more than String::longest.
String string_at(MemoryCopy& memory, const Storage& storage, std::size_t length);

}  // namespace debugger_stop
