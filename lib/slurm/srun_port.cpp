#include "debugger_stop/slurm/srun_port.hpp"

#include "debugger_stop/os/random.hpp"
#include "debugger_stop/os/socket.hpp"
#include "debugger_stop/slurm/api.hpp"

namespace debugger_stop {
namespace {

union SocketAddress {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
};

/// Listens on all of the host's addresses. No descriptor means that the port is taken.
Fd try_listen(std::uint16_t port) {
    SocketAddress address{.v6 = {}};
    address.any.sa_family = slurm::uses_ipv6() ? AF_INET6 : AF_INET;
    address.v4.sin_port = htons(port);  // In the same place for both families.

    Fd listener(check(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                      "cannot open a socket"));
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 60);
    if (bind(listener.get(), &address.any, sizeof address) == 0 && listen(listener.get(), 65535) == 0)
        return listener;
    if (errno != EADDRINUSE) throw_errno("cannot listen on port {}", port);
    return {};
}

Fd listen_on_free_port() {
    const auto range = slurm::srun_port_range();
    const auto [first, last] = range.value_or(slurm::PortRange{});  // Port 0 lets the kernel choose.
    const unsigned count = last - first + 1U;
    const unsigned start = random_number<unsigned>() % count;
    for (unsigned i = 0; i < count; ++i) {
        if (Fd listener = try_listen(first + (start + i) % count)) return listener;
    }
    if (range)
        throw Error("no port is free in SrunPortRange={}-{}; these options need one more than srun", first,
                    last);
    throw Error("no port is free on this host");
}

}  // namespace

SrunPort::SrunPort() : listener(listen_on_free_port()) {
    SocketAddress address{};
    socklen_t size = sizeof address;
    check(getsockname(listener.get(), &address.any, &size), "getsockname");
    number = ntohs(address.v4.sin_port);
}

}  // namespace debugger_stop
