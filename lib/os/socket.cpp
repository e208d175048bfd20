#include "debugger_stop/os/socket.hpp"

#include <netdb.h>
#include <sys/un.h>

#include <array>
#include <memory>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {
namespace {

/// Applies bind or connect to a new socket. No descriptor on failure.
Fd local_socket(const std::string& name, decltype(&::connect) apply) {
    sockaddr_un address{AF_UNIX};
    if (name.size() >= sizeof address.sun_path)
        throw Error("the socket name {} is too long", in_quotes(name));
    name.copy(address.sun_path, name.size());
    if (name.starts_with('@')) address.sun_path[0] = '\0';
    Fd local(check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "cannot open a socket"));
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
    return apply(local.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0 ? std::move(local)
                                                                                      : Fd();
}

}  // namespace

void tune_for_control(const Fd& socket) {
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

Fd connect_to_srun(const char* address, std::uint16_t port, Duration timeout) {
    const addrinfo numeric{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(address, std::to_string(port).c_str(), &numeric, &found) != 0)
        throw Error("slurmd gave no address for srun");
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);

    Fd connection(check(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot open a socket"));
    tune_for_control(connection);
    set_option(connection, SOL_SOCKET, SO_SNDTIMEO, timeval{timeout / std::chrono::seconds(1), 0});
    const int result = connect(connection.get(), found->ai_addr, found->ai_addrlen);
    if (result < 0 && errno == EINPROGRESS) errno = ETIMEDOUT;
    check(result, "cannot reach srun at {} port {}", address, port);
    return connection;
}

Fd listen_locally(const std::string& name) {
    Fd listener = local_socket(name, ::bind);
    check(listener ? listen(listener.get(), SOMAXCONN) : -1, "cannot listen on {}", in_quotes(name));
    return listener;
}

std::pair<Fd, Fd> socket_pair() {
    std::array<int, 2> ends{};
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot open a pair of sockets");
    return {Fd(ends[0]), Fd(ends[1])};
}

Fd connect_locally(const std::string& name) { return local_socket(name, ::connect); }

Fd accept_from(const Fd& listener) {
    return Fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

std::set<std::string> local_socket_names() {
    std::set<std::string> names;
    const std::string table = read_file("/proc/net/unix").value_or("");
    for (const std::string_view line : split(table, "\n")) {
        if (const std::size_t start = line.find_first_of("/@"); start != std::string_view::npos)
            names.emplace(line.substr(start));
    }
    return names;
}

std::optional<uid_t> peer_user(const Fd& socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional(peer.uid)
                                                                                : std::nullopt;
}

}  // namespace debugger_stop
