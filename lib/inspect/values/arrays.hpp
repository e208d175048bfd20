#pragma once

#include <span>

#include "debugger_stop/inspect/values/value.hpp"

namespace debugger_stop {

/// Takes an object of an array type, and works out its bounds.
Array array_in(const Object& object);

/// `count` elements from the one that a pointer points to.
Array array_at(const Pointer& pointer, std::optional<std::int64_t> count);

/// One index, or a range. That includes its end in Fortran, and leaves it out elsewhere.
struct Subscript {
    std::optional<std::int64_t> first;
    std::optional<std::int64_t> end;
    bool is_range = false;
};

/// An element, or a part of the array in which each element keeps its index.
Value at(Array array, std::span<const Subscript> subscripts);

}  // namespace debugger_stop
