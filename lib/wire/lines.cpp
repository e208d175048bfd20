#include "debugger_stop/wire/lines.hpp"

#include <algorithm>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t longest_line = 1000;
constexpr char line_start = '\x1e';
constexpr char escape = '\\';
constexpr char flip = 0x40;

/// Slurm's line buffer treats its contents as a C string.
bool needs_escape(char byte) { return byte == '\n' || byte == '\0' || byte == escape || byte == line_start; }

std::string unescaped(std::string_view text) {
    std::string bytes;
    for (std::size_t i = 0; i < text.size(); ++i) {
        bytes += text[i] == escape && i + 1 < text.size() ? static_cast<char>(text[++i] ^ flip) : text[i];
    }
    return bytes;
}

}  // namespace

std::string to_lines(std::string_view node, std::string_view message) {
    const std::string start = line_start + std::string(node) + " ";
    std::string lines = start;
    std::size_t line = 0;
    for (const char byte : frame(message)) {
        if (lines.size() - line >= longest_line) {
            line = (lines += '\n').size();
            lines += start;
        }
        if (needs_escape(byte)) lines += escape;
        lines += needs_escape(byte) ? static_cast<char>(byte ^ flip) : byte;
    }
    return lines + '\n';
}

void LineReader::feed(std::string_view bytes, const OnMessage& on_message, const OnDamage& on_damage) {
    unfinished_line_.append(bytes);
    const std::string whole_lines = unfinished_line_.substr(0, unfinished_line_.rfind('\n') + 1);
    unfinished_line_.erase(
        0, std::max(whole_lines.size(),
                    unfinished_line_.size() - std::min(unfinished_line_.size(), 2 * longest_line)));

    for (std::string_view line : split(whole_lines, "\n")) {
        // What comes before is another node's, which was cut off in the middle of a line.
        line.remove_prefix(std::min(line.rfind(line_start), line.size()));
        const std::size_t space = line.find(' ');
        if (space == std::string_view::npos) continue;
        auto& [node, frames] =
            *nodes_.try_emplace(std::string(line.substr(1, space - 1)), std::in_place).first;
        if (!frames) continue;
        try {
            frames->feed(unescaped(line.substr(space + 1)));
            while (const auto message = frames->next()) on_message(node, *message);
        } catch (const std::exception& error) {
            frames.reset();
            on_damage(node, error.what());
        }
    }
}

}  // namespace debugger_stop
