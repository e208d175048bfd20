#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <optional>
#include <set>
#include <string>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/fd.hpp"

namespace debugger_stop {

template <typename Value>
void set_option(const Fd& socket, int level, int name, Value value) {
    check(setsockopt(socket.get(), level, name, &value, sizeof value), "setsockopt");
}

/// For a TCP connection that carries rare, small messages: sends them at once, and notices within about a
/// minute that the other host has vanished.
void tune_for_control(const Fd& socket);

/// A blocking control connection to srun's host, whose `address` is numeric.
Fd connect_to_srun(const char* address, std::uint16_t port, Duration timeout);

/// Non-blocking Unix sockets. A name that starts with "@" is abstract.
Fd listen_locally(const std::string& name);
/// Two connected, blocking ones.
std::pair<Fd, Fd> socket_pair();
/// No descriptor on failure.
Fd connect_locally(const std::string& name);
/// The names of all Unix sockets in our network namespace, each once.
std::set<std::string> local_socket_names();
/// Of the process at the other end of a Unix socket.
std::optional<uid_t> peer_user(const Fd& socket);
/// No descriptor if nobody is calling.
Fd accept_from(const Fd& listener);

}  // namespace debugger_stop
