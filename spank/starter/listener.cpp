#include "spank/starter/listener.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "debugger_stop/os/random.hpp"
#include "debugger_stop/os/socket.hpp"

namespace debugger_stop {
namespace {

/// A helper's token arrives with its connection, so only strangers ever fill these places.
constexpr std::size_t max_undecided_callers = 64;

Contact::Token random_token() {
    Contact::Token token{};
    fmt::format("{:016x}{:016x}", random_number<std::uint64_t>(), random_number<std::uint64_t>())
        .copy(token.data(), token.size());
    return token;
}

}  // namespace

Listener::Listener(EventLoop& loop) : loop_(loop) {
    fmt::format("{:04x}", port_.number).copy(contact_.port.data(), contact_.port.size());
    contact_.helper_token = random_token();
    contact_.starter_token = random_token();
}

Contact Listener::contact_for(const Settings& settings) const {
    Contact contact = contact_;
    if (settings.is_best_effort()) contact.if_we_fail = 'r';
    if (!settings.may_stop_ranks()) contact.may_stop_ranks = 'n';
    if (settings.records_mpi) contact.records_mpi = 'y';
    return contact;
}

void Listener::start(OnHelper on_helper) {
    on_helper_ = std::move(on_helper);
    watch_.emplace(loop_, port_.listener.get(), [this] { accept_callers(); });
}

void Listener::close() {
    callers_.clear();
    watch_.reset();
    shutdown(port_.listener.get(), SHUT_RDWR);  // srun's shepherd process has inherited a copy.
    port_.listener = {};
}

void Listener::accept_callers() {
    // A bounded batch, so that a flood of strangers cannot keep the helpers from being heard.
    for (std::size_t i = 0; i < max_undecided_callers; ++i) {
        Fd connection = accept_from(port_.listener);
        if (!connection && (errno == EMFILE || errno == ENFILE)) {
            if (callers_.empty())
                throw Error("srun is out of file descriptors, and needs one for each node; raise ulimit -n");
            callers_.pop_front();
            continue;
        }
        if (!connection) return;

        const auto caller = callers_.insert(callers_.end(), Caller{std::move(connection)});
        if (handle(caller))
            caller->watch.emplace(loop_, caller->socket.get(), [this, caller] { handle(caller); });
        if (callers_.size() > max_undecided_callers) callers_.pop_front();
    }
}

bool Listener::handle(Callers::iterator caller) {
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
        // Keep-alive pauses while data is unacknowledged. Not for the helper's end: a debugger may stop srun.
        set_option(connection, IPPROTO_TCP, TCP_USER_TIMEOUT, 60'000);
        on_helper_(std::move(connection));
    }
    return false;
}

}  // namespace debugger_stop
