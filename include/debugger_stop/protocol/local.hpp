// What sdebug's agent and a step's helper say to each other on their node, over an abstract Unix socket.
// Each side checks with SO_PEERCRED that the other is the same user. The helper speaks first, with a
// RankList.
#pragma once

#include <string>
#include <variant>

#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/os/trap.hpp"
#include "debugger_stop/protocol/starter.hpp"

namespace debugger_stop {

/// Rises with every released change to the messages. It is in the socket's name, so an agent never finds a
/// helper that speaks another.
inline constexpr unsigned local_protocol_version = 2;

/// Listens on the step's socket.
Fd listen_for_agents(StepId step);
/// A step has at most one helper on a node, unless it is a script whose mpiruns have started one each.
std::vector<Fd> connect_to_helpers(StepId step);

/// A coordinator follows one process: a script, or an mpirun. It sends its Contact to whoever of the same
/// user calls.
Fd listen_as_coordinator(pid_t followed);
/// No descriptor if none follows that process.
Fd connect_to_coordinator(pid_t followed);

bool peer_is_same_user(const Fd& socket);

struct LaunchedRanks {
    std::string launch;
    std::uint32_t size = 0;
    std::vector<RankReport> ranks;
    WIRE_FIELDS(launch, size, ranks)
};

struct RankList {
    std::vector<RankReport>
        ranks;         ///< Empty if the helper was not started by slurmstepd, and so knows no task.
    pid_t helper = 0;  ///< It traces the ranks that it watches, and is no debugger.
    std::vector<pid_t> watched_and_stopped;  ///< /proc cannot tell those from ones that pause for the helper.
    std::vector<LaunchedRanks> launches;
    bool is_of_a_watch = false;  ///< `sdebug watch` has started the helper.
    WIRE_FIELDS(ranks, helper, watched_and_stopped, launches, is_of_a_watch)
};

struct ThreadHeld {
    pid_t thread = 0;
    std::optional<Registers> registers;  ///< Nothing if it could not be held.
    WIRE_FIELDS(thread, registers)
};

using HelperNotice = std::variant<RankList, ThreadHeld>;

/// The helper is to continue those of these ranks that it has stopped; a traced one when its debugger has
/// gone.
struct RanksContinued {
    RankSet ranks;
    ContinueScope scope = ContinueScope::requested_stops;
    std::string launch;
    WIRE_FIELDS(ranks, scope, launch)
};

struct RanksStopped {
    RankSet ranks;
    std::string launch;
    WIRE_FIELDS(ranks, launch)
};

/// A process has one tracer, so the helper pauses a watched thread for the agent: until ReleaseThread, or
/// until the agent hangs up. It answers with ThreadHeld.
struct HoldThread {
    pid_t thread = 0;
    WIRE_FIELDS(thread)
};

struct ReleaseThread {
    pid_t thread = 0;
    WIRE_FIELDS(thread)
};

/// The helper is to end its watch on this process, and leave it stopped for a debugger.
struct HandOver {
    pid_t process = 0;
    WIRE_FIELDS(process)
};

/// The helper removes each trap of a TrapList that is still there when the agent hangs up.
using AgentNotice = std::variant<RanksContinued, RanksStopped, HoldThread, ReleaseThread, HandOver, TrapList>;

}  // namespace debugger_stop
