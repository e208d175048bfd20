#include "debugger_stop/base/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cstring>
#include <numeric>
#include <utility>

#include <fmt/format.h>

namespace debugger_stop {
namespace {

/// The length of the character at the start of `text`, or 0 if a terminal must not get it.
std::size_t printable_length(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;

    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length < 2 || length > 4 || length > text.size()) return 0;
    char32_t code = lead & (0xffU >> length);
    for (const char byte : text.substr(1, length - 1)) {
        if ((byte & 0xc0) != 0x80) return 0;
        code = code << 6 | (byte & 0x3f);
    }
    const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;  // 0x80 to 0x9f are controls.
    const bool is_character = code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    const bool reorders_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return is_character && !reorders_text ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::size_t length = printable_length(text);
        if (length > 0) {
            result += text.substr(0, length);
        } else {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
        }
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return result;
}

std::string in_quotes(std::string_view text) { return fmt::format("'{}'", printable(shortened(text, 200))); }

std::string shortened(std::string_view text, std::size_t limit) {
    return std::string(text.substr(0, limit)) + (text.size() > limit ? "..." : "");
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string dot_string(std::string_view text) {
    std::string result = "\"";
    for (const char c : printable(shortened(text, 200))) {
        if (c == '"' || c == '\\') result += '\\';
        result += c == '&' ? "&amp;" : std::string(1, c);
    }
    return result + '"';
}

std::string counted(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string signal_name(int signal) {
    // From 1 on, as x86-64 and AArch64 number them.
    constexpr std::array names{"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                               "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                               "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                               "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
    return signal >= 1 && signal <= std::ssize(names) ? fmt::format("SIG{}", names[signal - 1])
                                                      : fmt::format("signal {}", signal);
}

std::string folder_of(std::string_view path) { return std::string(path.substr(0, path.rfind('/') + 1)); }

std::string replaced(std::string_view text, std::string_view old, std::string_view replacement) {
    std::string result;
    for (std::size_t at = 0; (at = text.find(old)) != std::string_view::npos;
         text.remove_prefix(at + old.size())) {
        result.append(text.substr(0, at)).append(replacement);
    }
    return result.append(text);
}

std::string size_text(std::uint64_t bytes) {
    constexpr std::array names{"bytes", "KiB", "MiB", "GiB", "TiB"};
    std::size_t unit = 0;
    while (unit + 1 < names.size() && bytes >> (10 * unit) >= 1024) ++unit;
    const double size = static_cast<double>(bytes) / static_cast<double>(std::uint64_t{1} << (10 * unit));
    return size < 10 ? fmt::format("{:.2g} {}", size, names[unit])
                     : fmt::format("{:.0f} {}", size, names[unit]);
}

std::string hexadecimal(std::string_view bytes) {
    std::string text;
    for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
    return text;
}

std::optional<std::string> from_hexadecimal(std::string_view digits) {
    std::string bytes;
    for (; !digits.empty(); digits.remove_prefix(2)) {
        const auto byte =
            digits.size() > 1 ? parse_number<unsigned char>(digits.substr(0, 2), 16) : std::nullopt;
        if (!byte) return std::nullopt;
        bytes += static_cast<char>(*byte);
    }
    return bytes;
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
    return lower;
}

bool is_one_of(std::string_view word, std::string_view words) {
    return std::ranges::contains(split(words, " "), word);
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view space = " \t\r\n";
    const std::size_t first = text.find_first_not_of(space);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    while (!text.empty()) {
        const std::size_t end = std::min(
            separators.size() == 1 ? text.find(separators[0]) : text.find_first_of(separators), text.size());
        if (end > 0) pieces.push_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return pieces;
}

std::optional<std::string> nearest(std::string_view word, const std::vector<std::string>& candidates) {
    std::optional<std::string> best;
    std::size_t fewest = std::max<std::size_t>(word.size() / 2, 2) + 1;
    for (const std::string& candidate : candidates) {
        if (std::max(candidate.size(), word.size()) - std::min(candidate.size(), word.size()) >= fewest)
            continue;
        std::vector<std::size_t> edits(candidate.size() + 1);
        std::ranges::iota(edits, 0);
        for (const char letter : word) {
            std::size_t diagonal = edits[0]++;
            for (std::size_t i = 1; i < edits.size(); ++i) {
                const std::size_t replaced = diagonal + (letter == candidate[i - 1] ? 0 : 1);
                diagonal = std::exchange(edits[i], std::min({replaced, edits[i] + 1, edits[i - 1] + 1}));
            }
        }
        if (edits.back() >= fewest) continue;
        fewest = edits.back();
        best = candidate;
    }
    return best;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
    const auto guess = nearest(word, candidates);
    // Any two short words are near each other.
    return guess && lower_case(*guess).find_first_of(lower_case(word)) != std::string::npos
               ? fmt::format("; did you mean {}?", shortened(*guess, 200))
               : "";
}

bool starts_with_one_of(std::string_view text, std::string_view words) {
    return std::ranges::any_of(split(words, " "),
                               [&](std::string_view word) { return text.starts_with(word); });
}

}  // namespace debugger_stop
