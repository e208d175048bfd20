#pragma once

#include "debugger_stop/os/frames.hpp"
#include "debugger_stop/os/pause.hpp"
#include "debugger_stop/protocol/agent.hpp"
#include "debugger_stop/protocol/local.hpp"

namespace debugger_stop {

/// The agent's side of protocol/local.hpp. Without a socket it does nothing.
class HelperLink {
public:
    explicit HelperLink(Fd socket) : socket_(std::move(socket)) {}

    explicit operator bool() const { return static_cast<bool>(socket_); }

    /// Those of a step on this node that answer.
    static std::vector<HelperLink> all_of(StepId step);
    /// The one that watches the request's launch, or else the first, or else none.
    static HelperLink serving(const Request& request);

    /// What the helper began with.
    const RankList& rank_list() const { return rank_list_; }

    void tell(const AgentNotice& notice) const;

    /// The Pause for a thread that the helper traces.
    std::string pause(pid_t thread, const UseRegisters& look);

private:
    std::optional<HelperNotice> receive();

    Fd socket_;
    FrameReader frames_;
    RankList rank_list_;
};

}  // namespace debugger_stop
