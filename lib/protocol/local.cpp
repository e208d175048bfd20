#include "debugger_stop/protocol/local.hpp"

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/random.hpp"
#include "debugger_stop/os/socket.hpp"

namespace debugger_stop {
namespace {

std::string name_prefix(StepId step) {
    return fmt::format("@debugger-stop/{}/{}/", local_protocol_version, to_string(step));
}

}  // namespace

Fd listen_for_agents(StepId step) {
    // The random ending keeps another user from taking the name first.
    return listen_locally(fmt::format("{}{:016x}", name_prefix(step), random_number<std::uint64_t>()));
}

Fd connect_to_helper(StepId step) {
    const std::string sockets = read_file("/proc/net/unix").value_or("");
    const std::string prefix = name_prefix(step);
    for (std::size_t at = 0; (at = sockets.find(prefix, at)) != std::string::npos; at += prefix.size()) {
        Fd helper = connect_locally(sockets.substr(at, prefix.size() + 16));
        if (helper && peer_is_same_user(helper)) return helper;
    }
    return {};
}

bool peer_is_same_user(const Fd& socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace debugger_stop
