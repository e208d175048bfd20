#include "spank/starter/listener.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "debugger_stop/error.hpp"
#include "debugger_stop/slurm.hpp"
#include "debugger_stop/socket.hpp"

namespace debugger_stop {
namespace {

/// A helper's token arrives with its connection, so only strangers ever fill these places.
constexpr std::size_t max_undecided_callers = 64;

template <typename Number>
Number random_number() {
    Number number{};
    check(getrandom(&number, sizeof number, 0), "getrandom");
    return number;
}

Contact::Token random_token() {
    Contact::Token token{};
    fmt::format_to(token.data(), "{:016x}{:016x}", random_number<std::uint64_t>(),
                   random_number<std::uint64_t>());
    return token;
}

union Address {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
};

/// Listens on all of the host's addresses. No descriptor means that the port is taken.
Fd try_listen(std::uint16_t port) {
    Address address{.v6 = {}};
    address.any.sa_family = slurm::uses_ipv6() ? AF_INET6 : AF_INET;
    address.v4.sin_port = htons(port);  // In the same place for both families.

    Fd listener(check(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                      "cannot open a socket"));
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 60);
    if (bind(listener.get(), &address.any, sizeof address) == 0 && listen(listener.get(), 65535) == 0)
        return listener;
    if (errno != EADDRINUSE) check(-1, "cannot listen on port {}", port);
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

Listener::Listener(EventLoop& loop) : loop_(loop), socket_(listen_on_free_port()) {
    Address address{};
    socklen_t size = sizeof address;
    check(getsockname(socket_.get(), &address.any, &size), "getsockname");
    port_ = ntohs(address.v4.sin_port);
    fmt::format_to(contact_.port.data(), "{:04x}", port_);
    contact_.helper_token = random_token();
    contact_.starter_token = random_token();
}

void Listener::start(OnHelper on_helper) {
    on_helper_ = std::move(on_helper);
    watch_.emplace(loop_, socket_.get(), [this] { accept_callers(); });
}

void Listener::close() {
    callers_.clear();
    watch_.reset();
    socket_ = {};
}

void Listener::accept_callers() {
    // A bounded batch, so that a flood of strangers cannot keep the helpers from being heard.
    for (std::size_t i = 0; i < max_undecided_callers; ++i) {
        Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
        if (!connection && (errno == EMFILE || errno == ENFILE)) {
            if (callers_.empty())
                throw Error("srun is out of file descriptors, and needs one for each node; raise ulimit -n");
            callers_.pop_front();
            continue;
        }
        if (!connection) return;

        const auto caller = callers_.insert(callers_.end(), Caller{std::move(connection)});
        if (hear(caller))
            caller->watch.emplace(loop_, caller->socket.get(), [this, caller] { hear(caller); });
        if (callers_.size() > max_undecided_callers) callers_.pop_front();
    }
}

bool Listener::hear(Callers::iterator caller) {
    Contact::Token buffer{};
    const ssize_t size = recv(caller->socket.get(), buffer.data(), buffer.size() - caller->token.size(), 0);
    if (size < 0 && errno == EAGAIN) return true;
    if (size > 0 && caller->token.append(buffer.data(), size).size() < buffer.size()) return true;

    caller->watch.reset();
    Fd connection = std::move(caller->socket);
    const bool is_helper = matches(contact_.helper_token, caller->token);
    callers_.erase(caller);
    if (is_helper) {
        tune_for_control(connection);
        on_helper_(std::move(connection));
    }
    return false;
}

}  // namespace debugger_stop
