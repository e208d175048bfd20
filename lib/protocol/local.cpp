#include "debugger_stop/protocol/local.hpp"

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/random.hpp"
#include "debugger_stop/os/socket.hpp"

namespace debugger_stop {
namespace {

std::string name_prefix(StepId step) {
    return fmt::format("@debugger-stop/{}/{}/", local_protocol_version, to_string(step));
}

std::string coordinator_prefix(pid_t followed) {
    return fmt::format("@debugger-stop/{}/coordinator/{}/", local_protocol_version, followed);
}

/// The random ending keeps another user from taking the name first.
Fd listen_under(const std::string& prefix) {
    return listen_locally(fmt::format("{}{:016x}", prefix, random_number<std::uint64_t>()));
}

std::vector<Fd> connect_to_all_under(const std::string& prefix) {
    std::vector<Fd> sockets;
    for (const std::string& name : local_socket_names()) {
        if (Fd socket = name.starts_with(prefix) ? connect_locally(name) : Fd(); peer_is_same_user(socket))
            sockets.push_back(std::move(socket));
    }
    return sockets;
}

}  // namespace

Fd listen_for_agents(StepId step) { return listen_under(name_prefix(step)); }

std::vector<Fd> connect_to_helpers(StepId step) { return connect_to_all_under(name_prefix(step)); }

Fd listen_as_coordinator(pid_t followed) { return listen_under(coordinator_prefix(followed)); }

Fd connect_to_coordinator(pid_t followed) {
    std::vector<Fd> sockets = connect_to_all_under(coordinator_prefix(followed));
    return sockets.empty() ? Fd() : std::move(sockets.front());
}

bool peer_is_same_user(const Fd& socket) { return socket && peer_user(socket) == geteuid(); }

}  // namespace debugger_stop
