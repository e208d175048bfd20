// What sdebug and its agents say to each other. Slurm carries it all, in one side step with one agent a node,
// on that step's input and output and in the form of wire/lines.hpp.
//
//   1. The first Request is the agent's argument: srun passes input on only once every node is up, which a
//      dead one never is.
//   2. Each agent gives one Answer to each Request that is for its node. Further requests come as input.
//   3. After a Debug request, both sides also send DebugData and the like.
//      A RunRanks request is answered when the ranks have stopped again. Until then the agent sends
//      DebugTrap, and sdebug may send Interrupt. After StartWatch, both sides send WatchData.
//   4. The agents exit when their input ends, and no sooner: srun stops passing input on when 1,024 messages
//      have piled up for a node that has gone.
#pragma once

#include <variant>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/model/breakpoint_spec.hpp"
#include "debugger_stop/model/selection.hpp"
#include "debugger_stop/model/snapshot.hpp"
#include "debugger_stop/os/trap.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "debugger_stop/wire/message.hpp"

namespace debugger_stop {

/// Rises with every released change to the messages.
inline constexpr std::string_view agent_protocol = "protocol-3";

// Results

struct Done {
    WIRE_FIELDS()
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

/// The frames are yet to be named.
struct Stacks {
    StackSet set;
    Sampling sampling;
    WIRE_FIELDS(set, sampling)
};

/// One for each expression, in their order.
struct Values {
    std::vector<ExpressionValues> values;
    WIRE_FIELDS(values)
};

struct RunOutcomes {
    std::vector<RanksWithOutcome> outcomes;
    WIRE_FIELDS(outcomes)
};

/// One launch's ranks in one step on one node.
struct LaunchSighting {
    StepId step;
    std::string launch;
    std::uint32_t size = 0;
    std::string program;  ///< Of one of its ranks.
    RankSet ranks;
    RankSet claimed_twice;
    bool has_program = false;  ///< The selection's runs in one of them.
    WIRE_FIELDS(step, launch, size, program, ranks, claimed_twice, has_program)
};

struct LaunchSurvey {
    std::vector<LaunchSighting> sightings;
    std::vector<StepId>
        with_program;  ///< In which the selection's runs outside any rank, as a launcher does.
    std::vector<StepId> with_stopped_task;  ///< That has yet to start its launcher.
    std::vector<pid_t> unnumbered;  ///< Children of a launcher that have no rank in their environment.
    WIRE_FIELDS(sightings, with_program, with_stopped_task, unnumbered)
};

/// In place of any reply, if the resolver's kind was unknown. Nothing has been done.
struct HasLauncher {
    WIRE_FIELDS()
};

struct WatchStarted {
    RankSet ranks;  ///< The helper goes by the first of them. Without any, there is none.
    WIRE_FIELDS(ranks)
};

/// The agent could do nothing at all.
struct Failure {
    std::string reason;
    WIRE_FIELDS(reason)
};

using Result = std::variant<Failure, Done, Listing, StateChange, DebugOffer, Findings, Stacks, Activities,
                            CodeNames, LaunchSurvey, HasLauncher, Values, RunOutcomes, Cores, WatchStarted>;

// Questions. Each names its Result.

struct Ping {
    using Reply = Done;
    WIRE_FIELDS()
};

struct FindLaunches {
    using Reply = LaunchSurvey;
    std::vector<StepId> steps;
    WIRE_FIELDS(steps)
};

struct ListRanks {
    using Reply = Listing;
    WIRE_FIELDS()
};

struct SetState {
    using Reply = StateChange;
    ProcessState wanted = ProcessState::running;
    ContinueScope scope = ContinueScope::requested_stops;
    WIRE_FIELDS(wanted, scope)
};

struct Debug {
    using Reply = DebugOffer;
    /// gdbserver attaches by itself, for a client that will only say `target remote`.
    bool attach_at_once = false;
    WIRE_FIELDS(attach_at_once)
};

struct CheckNode {
    using Reply = Findings;
    std::uint16_t port = 0;  ///< On sdebug's host, to test that the node can connect to it.
    WIRE_FIELDS(port)
};

struct TakeStacks {
    using Reply = Stacks;

    bool with_lines = true;
    bool full = false;
    unsigned samples = 1;
    Duration budget{};  ///< No further sample is begun after this.

    Duration sample_interval = std::chrono::milliseconds(100);
    bool with_stacks = true;  ///< Else only the profiles.
    WantedVariables variables;
    WIRE_FIELDS(with_lines, full, samples, budget, sample_interval, with_stacks, variables)
};

struct ReadValues {
    using Reply = Values;
    std::vector<std::string> expressions;
    std::string function;  ///< Of the frame to use. Empty for the innermost that has the names.
    WIRE_FIELDS(expressions, function)
};

/// For the agent on sdebug's own host: the same, in a snapshot's cores.
struct ReadCoreValues {
    using Reply = Values;
    std::string folder;
    RankSet ranks;
    ReadValues question;
    WIRE_FIELDS(folder, ranks, question)
};

/// A rank that gets no core is in a gap.
struct WriteCores {
    using Reply = Cores;
    std::string folder;
    bool only_measures = false;
    Duration limit{};  ///< No further core is begun after this.
    WIRE_FIELDS(folder, only_measures, limit)
};

/// Lets ranks run until each has arrived, and leaves them stopped.
struct RunRanks {
    using Reply = RunOutcomes;
    BreakpointSpec destination;  ///< Empty for the next line of each.
    bool may_be_loaded_later = false;
    Duration limit{};  ///< The ranks that have not arrived by then are stopped where they are.
    WIRE_FIELDS(destination, may_be_loaded_later, limit)
};

struct ReadOperations {
    using Reply = Activities;
    bool with_calls = false;  ///< Also find the call that each rank is in, and what that waits for.
    Duration timeout{};       ///< For one rank.
    WIRE_FIELDS(with_calls, timeout)
};

/// One node's part of a question that all nodes get.
template <typename Item>
struct ForNode {
    std::string node;
    Item item;
    WIRE_FIELDS(node, item)
};

struct NameCode {
    using Reply = CodeNames;
    std::vector<ForNode<FileAddresses>> files;
    bool with_lines = true;
    Duration timeout{};
    WIRE_FIELDS(files, with_lines, timeout)
};

/// For the agent on sdebug's own host, which has time for this while Slurm starts the others.
struct PrepareToName {
    using Reply = Done;
    bool with_lines = true;
    WIRE_FIELDS(with_lines)
};

/// The breakpoints of a Debug request whose agent has died.
struct RemoveTraps {
    using Reply = Done;
    std::vector<ForNode<TrapList>> traps;
    WIRE_FIELDS(traps)
};

/// Starts a helper for the ranks that may be traced. The others are in gaps.
struct StartWatch {
    using Reply = WatchStarted;
    Plan plan;
    std::uint32_t size = 0;  ///< Of the step or the launch.
    WIRE_FIELDS(plan, size)
};

/// Takes out the breakpoints of a watch whose processes have all been killed.
struct CleanUpWatch {
    using Reply = Done;
    std::vector<RankReport> kept;  ///< At their crash, of which they are now to die.
    WIRE_FIELDS(kept)
};

using Question = std::variant<Ping, ListRanks, SetState, Debug, CheckNode, TakeStacks, ReadOperations,
                              NameCode, PrepareToName, RemoveTraps, FindLaunches, ReadValues, RunRanks,
                              ReadCoreValues, WriteCores, StartWatch, CleanUpWatch>;

struct Request {
    StepId step;
    RankResolver resolver;
    Selection selection;
    Question question;
    std::uint32_t number = 0;
    std::vector<std::string> nodes;  ///< That are to answer. Empty for all.
    WIRE_FIELDS(step, resolver, selection, question, number, nodes)
};

struct Answer {
    Result result;
    RankSet alive;  ///< Of the chosen ranks. The node's others have exited.
    std::vector<Gap> gaps;
    std::uint32_t number = 0;  ///< The request's.
    WIRE_FIELDS(result, alive, gaps, number)
};

// What follows a Debug request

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

/// They are about to be planted. sdebug has them removed if the agent dies.
struct DebugTrap {
    Member member;
    TrapList trap;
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

/// The time of a RunRanks request is up.
struct Interrupt {
    WIRE_FIELDS()
};

/// A piece of the stream to or from helpers, in the form of protocol/starter.hpp. An empty one is its end.
struct WatchData {
    RankSet helpers;
    std::string bytes;
    WIRE_FIELDS(helpers, bytes)
};

using AgentMessage = std::variant<Answer, DebugData, DebugAttached, DebugTrap, DebugEnded, Files, WatchData>;
using FrontMessage = std::variant<Request, DebugData, DebugEnded, Files, Interrupt, WatchData>;

/// As hexadecimal text, because Slurm logs a step's arguments.
std::string to_argument(const Request& request);
Request from_argument(std::string_view argument);

}  // namespace debugger_stop
