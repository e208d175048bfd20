#include "sdebug/transport/no_delay_sockets.hpp"

#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/os/socket.hpp"

namespace debugger_stop {
namespace {

bool switch_on(const Fd& socket, int tcp_option) {
    const int on = 1;
    return setsockopt(socket.get(), IPPROTO_TCP, tcp_option, &on, sizeof on) == 0;
}

}  // namespace

NoDelaySockets::NoDelaySockets(const Process& srun) {
    for (const int fd : numbers_in_folder(fmt::format("/proc/{}/fd", srun.pid()))) {
        Fd copy(descriptor_through(srun.pidfd(), fd));
        if (switch_on(copy, TCP_NODELAY)) sockets_.push_back(std::move(copy));
    }
    acknowledge();
}

void NoDelaySockets::acknowledge() const {
    for (const Fd& socket : sockets_) switch_on(socket, TCP_QUICKACK);
}

}  // namespace debugger_stop
