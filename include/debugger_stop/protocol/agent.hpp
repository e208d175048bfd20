// What sdebug and its agents say to each other. Slurm carries it all, in a side step with one agent a node.
//
//   1. The Request is the agent's argument: srun passes input on only once every node is up, which a dead
//      one never is.
//   2. Each agent writes one Answer to its standard output, in the form of lines.hpp.
//   3. After a Debug request, both sides go on with DebugData and the like, until sdebug closes their input.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/model/operations.hpp"
#include "debugger_stop/model/selection.hpp"
#include "debugger_stop/model/stack_set.hpp"
#include "debugger_stop/model/step_parts.hpp"
#include "debugger_stop/os/trap.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "debugger_stop/wire/message.hpp"

namespace debugger_stop {

/// Rises with every released change to the messages.
inline constexpr std::string_view agent_protocol = "protocol-3";

struct ListRanks {
    WIRE_FIELDS()
};

struct SetState {
    ProcessState wanted = ProcessState::running;
    ContinueScope scope = ContinueScope::requested_stops;
    WIRE_FIELDS(wanted, scope)
};

struct Debug {
    /// gdbserver attaches by itself, for a client that will only say `target remote`.
    bool attach_at_once = false;
    WIRE_FIELDS(attach_at_once)
};

struct CheckNode {
    std::uint16_t port = 0;  ///< On sdebug's host, to try the way back.
    WIRE_FIELDS(port)
};

struct TakeStacks {
    static constexpr Duration sample_interval = std::chrono::milliseconds(100);

    bool with_lines = true;
    bool full = false;
    unsigned samples = 1;
    Duration budget{};        ///< No further sample is begun after this.
    bool with_python = true;  ///< It takes another program, py-spy.
    WIRE_FIELDS(with_lines, full, samples, budget, with_python)
};

struct LookIntoMpi {
    bool with_calls = false;  ///< Also find the call that each rank is in, and what that waits for.
    Duration timeout{};       ///< With MPI's queue library, for one rank.
    WIRE_FIELDS(with_calls, timeout)
};

/// The breakpoints of a Debug request whose agent has died.
struct RemoveTraps {
    struct OnNode {
        std::string node;
        PlantedTrap trap;
        WIRE_FIELDS(node, trap)
    };

    std::vector<OnNode> traps;
    WIRE_FIELDS(traps)
};

using Task = std::variant<ListRanks, SetState, Debug, CheckNode, TakeStacks, LookIntoMpi, RemoveTraps>;

struct Request {
    StepId step;
    RankResolver resolver;
    Selection selection;
    Task task;
    WIRE_FIELDS(step, resolver, selection, task)
};

struct ProcessInfo {
    Member member;
    pid_t pid = 0;
    ProcessState state = ProcessState::running;
    std::string executable;
    WIRE_FIELDS(member, pid, state, executable)
};

struct Listing {
    std::vector<ProcessInfo> processes;
    WIRE_FIELDS(processes)
};

struct StateChange {
    RankSet changed;
    RankSet traced;  ///< Left alone.
    WIRE_FIELDS(changed, traced)
};

struct NodeFile {
    std::string path;
    std::string identity;  ///< See file_identity.hpp.
    WIRE_FIELDS(path, identity)
};

struct Debuggee {
    Member member;
    pid_t pid = 0;
    NodeFile executable;
    std::optional<NodeFile> loader;
    std::optional<CrashSite> crash;
    WIRE_FIELDS(member, pid, executable, loader, crash)
};

struct DebugOffer {
    std::vector<Debuggee> debuggees;
    WIRE_FIELDS(debuggees)
};

struct Finding {
    enum class Grade : std::uint8_t { ok, note, fault };

    std::string subject;
    Grade grade = Grade::ok;
    std::string text;  ///< For a fault, with its fix.
    WIRE_FIELDS(subject, grade, text)
};

struct Findings {
    std::vector<Finding> findings;
    WIRE_FIELDS(findings)
};

struct Stacks {
    StackSet set;
    RankSet moving;
    /// For each process and sample, its threads' longest.
    std::vector<std::uint32_t> pauses_in_microseconds;
    unsigned samples = 0;
    bool lacks_python_frames = false;
    WIRE_FIELDS(set, moving, pauses_in_microseconds, samples, lacks_python_frames)
};

struct RankLooks {
    std::vector<RankActivity> looks;
    WIRE_FIELDS(looks)
};

/// The agent could do nothing at all.
struct Failure {
    std::string reason;
    WIRE_FIELDS(reason)
};

using Result = std::variant<Failure, Listing, StateChange, DebugOffer, Findings, Stacks, RankLooks>;

struct Answer {
    RankSet alive;  ///< Of the chosen ranks. The node's others have exited.
    std::vector<Gap> gaps;
    Result result;
    WIRE_FIELDS(alive, gaps, result)
};

/// Whole packets of gdb's remote protocol.
struct DebugData {
    Member member;
    std::string bytes;
    WIRE_FIELDS(member, bytes)
};

struct DebugAttached {
    Member member;
    WIRE_FIELDS(member)
};

/// gdb is about to plant it. sdebug has it removed if the agent dies.
struct DebugTrap {
    Member member;
    PlantedTrap trap;
    WIRE_FIELDS(member, trap)
};

/// From sdebug: its gdb has gone. From the agent: the process is free again.
struct DebugEnded {
    Member member;
    std::string problem;
    WIRE_FIELDS(member, problem)
};

/// sdebug sends paths, as the process sees them, and the agent sends them back with their identities.
struct Files {
    Member member;
    std::vector<NodeFile> files;
    WIRE_FIELDS(member, files)
};

using AgentMessage = std::variant<Answer, DebugData, DebugAttached, DebugTrap, DebugEnded, Files>;
using FrontMessage = std::variant<DebugData, DebugEnded, Files>;

/// As hexadecimal text, because Slurm logs a step's arguments.
std::string to_argument(const Request& request);
Request from_argument(std::string_view argument);

}  // namespace debugger_stop
