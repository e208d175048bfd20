#pragma once

#include <string>
#include <string_view>

namespace debugger_stop {

enum class Colour { plain = 0, bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 };

/// Colours only what goes to a terminal, and honours NO_COLOR.
std::string paint(Colour colour, std::string_view text);

}  // namespace debugger_stop
