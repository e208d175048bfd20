#pragma once

#include "debugger_stop/os/frames.hpp"
#include "debugger_stop/os/pause.hpp"
#include "debugger_stop/protocol/local.hpp"

namespace debugger_stop {

/// The agent's side of protocol/local.hpp. Without a socket it does nothing.
class HelperLink {
public:
    explicit HelperLink(Fd socket) : socket_(std::move(socket)) {}

    explicit operator bool() const { return static_cast<bool>(socket_); }

    /// Nothing if there is no helper, or it has been stopped. The link is then closed.
    std::optional<RankList> await_rank_list();

    void tell(const AgentNotice& notice) const;

    /// The Pause for a thread that the helper traces.
    std::string pause(pid_t thread, const UseRegisters& look);

private:
    std::optional<HelperNotice> receive();

    Fd socket_;
    FrameReader frames_;
};

}  // namespace debugger_stop
