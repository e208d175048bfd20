// What a helper and the starter say to each other over TCP.
//
//   1. The helper sends its token and a Hello, and then a Heartbeat a second. It reads nothing while its
//      privileged trace is live. One that may not trace sends a Refusal instead, and exits.
//   2. When every helper has said hello, the starter answers each with its own token and a Plan.
//   3. The helper carries the plan out, and sends a Report of all its ranks. Its heartbeats end there.
//   4. When all have reported and ranks have stopped, the starter says Published.
//   5. The helper reports changes, and obeys Continue.
//   6. When its last task has ended, the helper says Finished and waits for the starter to hang up.
//
// Steps 3 to 5 happen for the step's tasks, and again for each launch that a launcher starts beneath them.
// Where the tasks are an mpirun's daemons or a batch script, a coordinator stands in for the starter.
// For `sdebug watch` an agent starts the helper, sends a Plan with no tasks and then Adopt, and relays the
// rest.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/model/breakpoint_spec.hpp"
#include "debugger_stop/model/crash.hpp"
#include "debugger_stop/model/missing.hpp"
#include "debugger_stop/model/naming.hpp"
#include "debugger_stop/model/operations.hpp"
#include "debugger_stop/model/stack_set.hpp"
#include "debugger_stop/wire/message.hpp"

namespace debugger_stop {

/// Rises with every released change to the messages. Hello must never change, so that a mismatch can be
/// reported.
inline constexpr std::uint32_t starter_protocol_version = 2;

inline constexpr Duration heartbeat_period = std::chrono::seconds(1);

/// How long either side waits for the other at launch.
inline constexpr Duration launch_timeout = std::chrono::seconds(5);

struct Hello {
    std::uint32_t version = starter_protocol_version;
    std::string node;
    StepId step;              ///< The component's own, in a heterogeneous job.
    std::vector<pid_t> pids;  ///< Of the tasks. Only srun knows their ranks.
    WIRE_FIELDS(version, node, step, pids)
};

struct Heartbeat {
    WIRE_FIELDS()
};

/// After a crash has been reported, further failures are taken for its consequences for this long.
inline constexpr Duration quiet_time_after_a_crash = std::chrono::seconds(60);

/// Where a rank is being kept alive.
struct CrashSite {
    pid_t thread = 0;
    std::uint64_t pc = 0;  ///< Of the frame to show.
    std::string cause;
    int signal = 0;           ///< The fatal signal to deliver when it is continued, or 0.
    int original_signal = 0;  ///< A handler of this one may have led to the failure.
    WIRE_FIELDS(thread, pc, cause, signal, original_signal)
};

struct RankReport {
    Rank rank = 0;
    pid_t pid = 0;
    ProcessState state = ProcessState::running;
    std::string executable;  ///< Empty if it could not be read.
    int fatal_signal = 0;
    bool is_awaited = false;    ///< It has not reached the program or function that it is watched for.
    bool was_given_up = false;  ///< The watch ended early, for a debugger.
    std::optional<CrashSite> crash;
    bool is_launcher = false;  ///< Or has one with ranks beneath it. The options are for those ranks instead.
    WIRE_FIELDS(rank, pid, state, executable, fatal_signal, is_awaited, was_given_up, crash, is_launcher)
};

struct Report {
    std::vector<RankReport> ranks;
    bool stop_was_found = false;
    WIRE_FIELDS(ranks, stop_was_found)
};

/// Something that the user should know about a rank.
struct Notice {
    Rank rank = 0;
    std::string text;
    bool is_refusal = false;  ///< The rank can never stop where it was asked to.
    WIRE_FIELDS(rank, text, is_refusal)
};

/// How the notices of --debugger-mpi start. srun prints each once, though nodes find it out at different
/// times.
inline constexpr std::string_view unrecorded_notice = "MPI calls are not recorded, because ";

/// Something other than us has continued all the ranks that we stopped here, as scancel --signal=CONT does.
struct ContinuedFromOutside {
    WIRE_FIELDS()
};

/// The timeout has passed with ranks still stopped, and the helper continues them.
struct TimedOut {
    WIRE_FIELDS()
};

struct Finished {
    WIRE_FIELDS()
};

/// The helper then answers without stacks.
inline constexpr Duration stacks_timeout = std::chrono::seconds(10);

/// For one node to read the files that it is to name.
inline constexpr Duration naming_timeout = std::chrono::seconds(20);

/// For sdebug to save a report, with its cores.
inline constexpr Duration saving_timeout = std::chrono::minutes(15);

/// The answer to SendStacks. Its frames are yet to be named, as are those of a Crash.
struct NodeStacks {
    StackSet stacks;
    std::vector<Gap> gaps;
    Activities activities;  ///< Of the ranks that are in a process group of PyTorch's.
    MemoryRange memory;     ///< Of the ranks that have not failed.
    WIRE_FIELDS(stacks, gaps, activities, memory)
};

/// The answer to ToolAttached: the helper traces none of the ranks that it was to let go of.
struct RanksReleased {
    WIRE_FIELDS()
};

/// The answer to Adopt: the ranks have their breakpoints.
struct Adopted {
    WIRE_FIELDS()
};

constexpr Duration time_between_looks(Duration hang) {
    return std::clamp<Duration>(hang / 5, std::chrono::milliseconds(200), std::chrono::seconds(30));
}

/// Whether all the node's ranks have made no progress for the time of --debugger-hang. Sent when that
/// changes.
struct HangState {
    bool is_hung = false;
    WIRE_FIELDS(is_hung)
};

/// Instead of a Hello, from a helper that may not trace its tasks.
struct Refusal {
    std::string node;
    std::string problem;
    WIRE_FIELDS(node, problem)
};

using RankNews = std::variant<Report, ContinuedFromOutside, TimedOut, Notice, Crash, NodeStacks, HangState,
                              ChildCrash, CodeNames>;

struct LaunchNews {
    RankNews news;
    std::string launch;      ///< A RankClaim's, or empty for the step's tasks.
    std::uint32_t size = 0;  ///< The same claim's.
    WIRE_FIELDS(news, launch, size)
};

using HelperMessage = std::variant<Hello, Heartbeat, Refusal, LaunchNews, RanksReleased, Finished, Adopted>;

/// What the helper makes of a task that is a launcher.
enum class Launchers : std::uint8_t {
    are_ranks,     ///< A tool has started srun, and expects the tasks to stop.
    are_followed,  ///< To their ranks.
    are_all,       ///< Every task is one or may start one, and none is a rank.
};

struct Plan {
    std::string token;
    std::vector<Rank> ranks;  ///< One for each pid of the Hello.
    RankSet to_stop;
    std::string program;  ///< --debugger-program, or empty
    BreakpointSpec stop_at;
    bool reports_crashes = false;
    bool keeps_crashed = false;
    std::optional<Duration> crash_timeout;
    std::optional<Duration> hang;
    Launchers launchers = Launchers::are_followed;
    RankSet launched_to_stop;  ///< Of each launch.
    bool records_mpi = false;
    bool saves_reports = false;
    WIRE_FIELDS(token, ranks, to_stop, program, stop_at, reports_crashes, keeps_crashed, crash_timeout, hang,
                launchers, launched_to_stop, records_mpi, saves_reports)

    bool has_reports() const { return reports_crashes || hang; }
};

struct Published {
    std::optional<Duration> timeout;  ///< The helper keeps the time: a debugger may have srun stopped.
    WIRE_FIELDS(timeout)
};

/// Undoes requested stops only. A rank that is kept at its crash stays.
struct Continue {
    RankSet except;  ///< Ranks whose arrival nobody has been told of yet.
    WIRE_FIELDS(except)
};

struct SendStacks {
    WIRE_FIELDS()
};

/// The answer is CodeNames.
struct SendNames {
    std::vector<FileAddresses> files;
    WIRE_FIELDS(files)
};

/// The helper holds a rank from its Crash until this.
struct CrashReported {
    bool wants_more = false;
    WIRE_FIELDS(wants_more)
};

/// A debugger has announced itself to srun. A process can have only one tracer, so the helper stops watching
/// for crashes until ToolDetached.
struct ToolAttached {
    bool ends_searches =
        false;  ///< Also stop watching for --debugger-stop-at and --debugger-program, for good.
    WIRE_FIELDS(ends_searches)
};

struct ToolDetached {
    WIRE_FIELDS()
};

/// For --debugger-on-hang: each rank gets SIGTERM, and then SIGKILL. Neither is reported.
struct EndRanks {
    WIRE_FIELDS()
};

using RankOrder = std::variant<Published, Continue, SendStacks, SendNames, CrashReported, EndRanks>;

struct LaunchOrder {
    RankOrder order;
    std::string launch;  ///< As in LaunchNews.
    WIRE_FIELDS(order, launch)
};

/// Ranks that are running already.
struct Adopt {
    std::string launch;  ///< As in LaunchNews.
    std::uint32_t size = 0;
    std::vector<RankReport> ranks;
    WIRE_FIELDS(launch, size, ranks)
};

using StarterMessage = std::variant<Plan, LaunchOrder, ToolAttached, ToolDetached, Adopt>;

}  // namespace debugger_stop
