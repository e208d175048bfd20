#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

namespace debugger_stop {

/// What one of another process's descriptors is, as far as that decides how a signal affects a call on it.
struct Descriptor {
    enum class Kind { pipe, terminal, stream_socket, message_socket, memory_device, other };

    Kind kind = Kind::other;
    std::optional<std::chrono::nanoseconds> receive_timeout;  ///< A socket's SO_RCVTIMEO.
    std::optional<std::chrono::nanoseconds> send_timeout;

    static bool is_blocking(pid_t thread, int number);
    /// Never waits for a file server.
    static Descriptor of(pid_t thread, int number);
};

}  // namespace debugger_stop
