#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace debugger_stop {

/// Makes text from a job safe for a terminal: control characters and broken UTF-8 become "\x1b" and the like.
std::string printable(std::string_view text);

/// printable(text) in quotes, cut short if it is long: for showing bad input in an error.
std::string in_quotes(std::string_view text);

/// At most `limit` bytes and "...".
std::string shortened(std::string_view text, std::size_t limit);

/// What follows the last slash.
std::string_view file_name(std::string_view path);

/// All up to and with the last slash.
std::string folder_of(std::string_view path);

/// A string of Graphviz's, with its quotes.
std::string dot_string(std::string_view text);

/// "1 rank", "32 ranks"
std::string counted(std::size_t count, std::string_view noun);

std::string replaced(std::string_view text, std::string_view old, std::string_view replacement);

/// "512 KiB", "1.5 GiB"
std::string size_text(std::uint64_t bytes);

/// "SIGSEGV"
std::string signal_name(int signal);

/// Two digits a byte.
std::string hexadecimal(std::string_view bytes);
std::optional<std::string> from_hexadecimal(std::string_view digits);

std::string lower_case(std::string_view text);

std::string_view trim(std::string_view text);

/// The non-empty pieces of `text` between any of the `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// Whether `word` is among the `words`, which are separated by spaces.
bool is_one_of(std::string_view word, std::string_view words);
bool starts_with_one_of(std::string_view text, std::string_view words);

/// The candidate that takes the fewest edits to get from `word`, unless that is far from all.
std::optional<std::string> nearest(std::string_view word, const std::vector<std::string>& candidates);

/// "; did you mean residual?", by nearest(). Empty if nothing is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

/// The number that is the whole of `text`, if it is one and fits.
template <typename Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return number;
}

}  // namespace debugger_stop
