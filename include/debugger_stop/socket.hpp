#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "debugger_stop/error.hpp"
#include "debugger_stop/fd.hpp"

namespace debugger_stop {

template <typename Value>
void set_option(const Fd& socket, int level, int name, Value value) {
    check(setsockopt(socket.get(), level, name, &value, sizeof value), "setsockopt");
}

/// For a TCP connection that carries rare, small messages: sends them at once, and notices within about a
/// minute that the other host has vanished.
inline void tune_for_control(const Fd& socket) {
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

}  // namespace debugger_stop
