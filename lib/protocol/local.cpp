#include "debugger_stop/protocol/local.hpp"

#include "debugger_stop/base/text.hpp"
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
    const std::string prefix = name_prefix(step);
    for (const std::string& name : local_socket_names()) {
        if (Fd helper = name.starts_with(prefix) ? connect_locally(name) : Fd(); peer_is_same_user(helper))
            return helper;
    }
    return {};
}

bool peer_is_same_user(const Fd& socket) { return socket && peer_user(socket) == geteuid(); }

}  // namespace debugger_stop
