#include "debugger_stop/formats/colour.hpp"

#include <unistd.h>

#include <cstdlib>

#include <fmt/format.h>

namespace debugger_stop {

std::string paint(Colour colour, std::string_view text) {
    static const bool is_wanted = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
    if (!is_wanted || colour == Colour::plain) return std::string(text);
    return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

}  // namespace debugger_stop
