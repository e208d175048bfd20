#pragma once

#include <cstdint>
#include <string>

#include "debugger_stop/base/fields.hpp"

namespace debugger_stop {

/// A value of the program's, as it is shown.
struct ValueText {
    enum class Kind : std::uint8_t {
        other,
        number,       ///< The text reads back as exactly that number.
        has_nan,      ///< An array or a structure with a NaN in it.
        unavailable,  ///< The text says why: "optimised out".
    };
    std::string text;
    Kind kind = Kind::other;
    WIRE_FIELDS(text, kind)

    auto operator<=>(const ValueText&) const = default;
};

/// An argument or a local variable of a frame.
struct FrameVariable {
    std::string name;
    ValueText value;
    std::uint32_t depth = 0;  ///< Until the frame is named: which of the calls that are inlined there has it.
    bool is_argument = true;
    WIRE_FIELDS(name, value, depth, is_argument)

    auto operator<=>(const FrameVariable&) const = default;
};

/// Which variables of its frames a stack is to have.
struct WantedVariables {
    bool arguments = false;
    bool locals = false;
    WIRE_FIELDS(arguments, locals)

    bool any() const { return arguments || locals; }
};

}  // namespace debugger_stop
