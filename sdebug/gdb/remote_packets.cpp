#include "sdebug/gdb/remote_packets.hpp"

#include <numeric>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

constexpr char binary_escape = '}';
constexpr char binary_flip = 0x20;

bool has_body(Packet::Kind kind) {
    return kind == Packet::Kind::message || kind == Packet::Kind::notification;
}

}  // namespace

std::string Packet::to_wire() const {
    if (!has_body(kind)) return {static_cast<char>(kind)};
    return fmt::format("{}{}#{:02x}", static_cast<char>(kind), body,
                       std::accumulate(body.begin(), body.end(), 0U) & 0xff);
}

std::optional<Packet> PacketReader::next() {
    buffer_.erase(0, buffer_.find_first_of("$%+-\x03"));
    if (buffer_.empty()) return std::nullopt;
    Packet packet{static_cast<Packet::Kind>(buffer_[0])};
    std::size_t size = 1;
    if (has_body(packet.kind)) {
        // Both ends are on reliable streams, so the two digits of the checksum are only skipped.
        const std::size_t hash = buffer_.find('#');
        if (hash == std::string::npos || hash + 3 > buffer_.size()) return std::nullopt;
        packet.body = buffer_.substr(1, hash - 1);
        size = hash + 3;
    }
    buffer_.erase(0, size);
    return packet;
}

std::string decode_binary(std::string_view body) {
    std::string expanded;
    for (std::size_t i = 0; i < body.size(); ++i) {
        if (body[i] == '*' && !expanded.empty() && i + 1 < body.size()) {
            expanded.append(std::max(body[++i] - 29, 0), expanded.back());
        } else {
            expanded += body[i];
        }
    }
    std::string data;
    for (std::size_t i = 0; i < expanded.size(); ++i) {
        const bool is_escape = expanded[i] == binary_escape && i + 1 < expanded.size();
        data += is_escape ? static_cast<char>(expanded[++i] ^ binary_flip) : expanded[i];
    }
    return data;
}

std::string encode_binary(std::string_view data) {
    std::string body;
    for (const char byte : data) {
        const bool is_special = byte == '$' || byte == '#' || byte == '*' || byte == binary_escape;
        if (is_special) body += binary_escape;
        body += is_special ? static_cast<char>(byte ^ binary_flip) : byte;
    }
    return body;
}

bool selects_process(const Packet& selection, pid_t process) {
    return selection.is("Hgp0.") || selection.is(fmt::format("Hgp{:x}.", process));
}

std::optional<std::string> stop_in(const Packet& packet) {
    if (constexpr std::string_view start = "Stop:";
        packet.kind == Packet::Kind::notification && packet.body.starts_with(start)) {
        return decode_binary(packet.body).substr(start.size());
    }
    // A thread's stop, a process's exit or death, a thread's exit, or the news that no thread runs.
    const bool is_stop = (packet.is("T") && packet.body.contains("thread:")) || packet.is("W") ||
                         packet.is("X") || packet.is("w") || packet.body == "N";
    return is_stop ? std::optional(decode_binary(packet.body)) : std::nullopt;
}

std::optional<std::string_view> stop_field(std::string_view stop, std::string_view name) {
    constexpr std::size_t signal_end = 3;
    for (const std::string_view field : split(stop.substr(std::min(signal_end, stop.size())), ";")) {
        if (field.starts_with(name) && field.substr(name.size()).starts_with(':'))
            return field.substr(name.size() + 1);
    }
    return std::nullopt;
}

}  // namespace debugger_stop
