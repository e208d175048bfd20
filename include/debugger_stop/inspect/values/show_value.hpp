// Values as text of a bounded size.
#pragma once

#include <functional>

#include "debugger_stop/inspect/values/array_summary.hpp"

namespace debugger_stop {

enum class Length : std::uint8_t {
    brief,  ///< Beside a frame in a stack.
    full,
};

/// Throws as the functions of value.hpp do. A part that is not available says so in angle brackets.
ValueText show(const Value& value, Length length);

/// The same, but an Error becomes the text.
ValueText show_or_explain(const std::function<Value()>& value, Length length);

/// Set if the plain value is an array that takes too long to read for a thread to wait meanwhile.
std::optional<NumberArray> long_array_in(const Value& value);

}  // namespace debugger_stop
