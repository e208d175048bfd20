#include "debugger_stop/inspect/python/line_table.hpp"

#include <algorithm>

namespace debugger_stop {
namespace {

/// Pairs of steps in the offset and in the line. Each says where the next line begins.
std::int64_t line_in_lnotab(std::string_view table, std::int64_t line, std::int64_t offset) {
    for (; table.size() >= 2; table.remove_prefix(2)) {
        offset -= static_cast<std::uint8_t>(table[0]);
        if (offset < 0) break;
        line += static_cast<std::int8_t>(table[1]);
    }
    return line;
}

/// Pairs of a range's length and the step to its line.
std::int64_t line_in_ranges(std::string_view table, std::int64_t line, std::int64_t offset) {
    constexpr std::int8_t no_line = -128;
    for (; table.size() >= 2; table.remove_prefix(2)) {
        const auto step = static_cast<std::int8_t>(table[1]);
        if (step != no_line) line += step;
        offset -= static_cast<std::uint8_t>(table[0]);
        if (offset < 0) return step != no_line ? line : 0;
    }
    return 0;
}

/// Six bits a byte, lowest first, with the sign in the lowest of all.
std::int64_t signed_number_in(std::string_view bytes) {
    std::int64_t number = 0;
    for (std::size_t at = 0; at < std::min<std::size_t>(bytes.size(), 6); ++at) {
        number |= static_cast<std::int64_t>(bytes[at] & 63) << (6 * at);
        if ((bytes[at] & 64) == 0) break;
    }
    return (number & 1) != 0 ? -(number >> 1) : number >> 1;
}

/// Only an entry's first byte has its top bit set. That gives its form, and its length in instructions.
std::int64_t line_in_locations(std::string_view table, std::int64_t line, std::int64_t offset) {
    constexpr int same_line = 10;
    constexpr int with_number = 13;
    constexpr int no_line = 15;
    for (std::size_t at = 0; at < table.size(); ++at) {
        if ((table[at] & 128) == 0) continue;
        const int form = table[at] >> 3 & 15;
        if (form > same_line && form < no_line)
            line += form < with_number ? form - same_line : signed_number_in(table.substr(at + 1));
        offset -= 2 * ((table[at] & 7) + 1);
        if (offset < 0) return form != no_line ? line : 0;
    }
    return 0;
}

}  // namespace

int python_line_at(int minor, std::string_view table, int first_line, std::int64_t offset) {
    if (offset < 0) return first_line;
    const auto look_up = minor <= 9 ? line_in_lnotab : minor == 10 ? line_in_ranges : line_in_locations;
    return static_cast<int>(std::clamp<std::int64_t>(look_up(table, first_line, offset), 0, INT32_MAX));
}

}  // namespace debugger_stop
