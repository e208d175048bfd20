// As much of gdb's remote serial protocol as it takes to stand between gdb and gdbserver.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace debugger_stop {

struct Packet {
    enum class Kind : char { message = '$', notification = '%', ack = '+', nak = '-', interrupt = '\x03' };

    Kind kind = Kind::message;
    std::string body;  ///< As on the wire.

    std::string to_wire() const;
    bool is(std::string_view start) const { return kind == Kind::message && body.starts_with(start); }
};

using SendPacket = std::function<void(const Packet&)>;

class PacketReader {
public:
    void feed(std::string_view bytes) { buffer_.append(bytes); }
    std::optional<Packet> next();

private:
    std::string buffer_;
};

/// Undoes the run-length coding and the escapes of a reply that holds binary data.
std::string decode_binary(std::string_view body);
std::string encode_binary(std::string_view data);

/// Whether an "Hg" request selects a thread of that process, or any.
bool selects_process(const Packet& selection, pid_t process);

/// The text of a stop reply or a stop notification, such as "T05swbreak:;10:60b0...;thread:p2a.2a;".
std::optional<std::string> stop_in(const Packet& packet);
std::optional<std::string_view> stop_field(std::string_view stop, std::string_view name);

}  // namespace debugger_stop
