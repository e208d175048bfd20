// What sdebug's agent and a step's helper say to each other on their node, over an abstract Unix socket.
// Each side checks with SO_PEERCRED that the other is the same user. The helper speaks first, with a Roll.
#pragma once

#include <string>
#include <variant>

#include "debugger_stop/fd.hpp"
#include "debugger_stop/starter_protocol.hpp"

namespace debugger_stop {

/// Listens on the step's socket.
Fd listen_for_agents(StepId step);
/// No descriptor if the step has no helper on this node.
Fd connect_to_helper(StepId step);
bool peer_is_same_user(const Fd& socket);

struct Roll {
    std::vector<RankReport> ranks;
    WIRE_FIELDS(ranks)
};

using HelperNotice = std::variant<Roll>;

/// The agent is continuing these ranks, but for those that are traced, which the helper is to continue later.
struct RanksContinued {
    RankSet ranks;
    WIRE_FIELDS(ranks)
};

struct RanksStopped {
    RankSet ranks;
    WIRE_FIELDS(ranks)
};

using AgentNotice = std::variant<RanksContinued, RanksStopped>;

}  // namespace debugger_stop
