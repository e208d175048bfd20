#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace debugger_stop {

/// The TCP connections of processes, as /proc shows them. It reads each network namespace once.
class TcpConnections {
public:
    /// "10.0.0.1:80". Empty if that descriptor is no TCP connection.
    std::string peer_of(pid_t process, int descriptor);
    /// Whether the process has sent something, or asked for a connection, with no acknowledgement yet.
    bool has_data_on_its_way(pid_t process);

private:
    struct Connection {
        std::string peer;  ///< In /proc's form.
        bool has_data_on_its_way = false;
    };
    using ByLink = std::map<std::string, Connection>;  ///< Such as "socket:[4242]".

    const ByLink& in_namespace_of(pid_t process);

    std::map<std::string, ByLink> namespaces_;
};

/// What a descriptor's link in /proc says. Empty if it is not open.
std::string descriptor_target(pid_t process, int descriptor);

}  // namespace debugger_stop
