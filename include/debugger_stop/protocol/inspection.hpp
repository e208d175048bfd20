// What the helper asks of its agent, which reads the job's files for it and may block or die at any time.
// There are two: one for scans, which healthy threads wait for, and one for the slower work of reports.
//
// The helper starts `sdebug-agent --for-helper`. On the agent's standard input, a socket, it sends one
// Inspection at a time and gets one InspectionAnswer for each. Descriptor 3 is a connection of
// protocol/local.hpp, on which the agent has the helper pause threads.
#pragma once

#include "debugger_stop/os/arrival_mark.hpp"
#include "debugger_stop/protocol/local.hpp"

namespace debugger_stop {

/// The agent's argument. It changes with every released change to the messages.
inline constexpr std::string_view agent_for_helper = "--for-helper=1";
inline constexpr int agents_local_socket = 3;

/// What a process has loaded: whether it can be traced without noticing, and where its breakpoints belong.
struct ScanProgram {
    /// `failures` are those that no signal tells of: MPI_Abort, MPI's fatal errors and Python's uncaught
    /// exceptions. `early_failures` also has the program stop at its entry, for a scan of its libraries.
    enum class Goal : std::uint8_t { nothing, failures, early_failures, stop };

    pid_t process = 0;
    pid_t thread = 0;  ///< To look through, since the main one may have ended.
    /// The agent reports only what has been mapped since the process's last scan, unless this is the first.
    bool is_first = true;
    Goal goal = Goal::nothing;
    BreakpointSpec stop_at;
    WIRE_FIELDS(process, thread, is_first, goal, stop_at)
};

struct Breakpoint {
    enum class Purpose : std::uint8_t {
        stop,
        mpi_abort,
        open_mpi_error,  ///< On one of its handlers for fatal errors.
        open_mpi_abort,  ///< On ompi_rte_abort, which its components call when they cannot go on.
        mpich_abort,     ///< On MPID_Abort, in which its fatal errors end.
        mpich_uninitialized,
        python_exception,  ///< On the built-in sys.excepthook.
        loader_event,      ///< The dynamic loader calls an empty function before and after it maps libraries.
        leak_check,        ///< On exit(), in a program that then runs LeakSanitizer.
        program_entry,     ///< By then the libraries that it is linked to have been loaded.
    };
    Purpose purpose = Purpose::stop;
    TrapSite site;
    SourceSpot spot;
    WIRE_FIELDS(purpose, site, spot)
};

struct ProgramScan {
    bool uses_ptrace = false;
    bool checks_leaks = false;  ///< LeakSanitizer traces the program's threads when it exits.
    bool has_capabilities = false;
    std::vector<Breakpoint> breakpoints;
    std::string refusal;  ///< Set if it has the file to stop in, and no code at that line.
    WIRE_FIELDS(uses_ptrace, checks_leaks, has_capabilities, breakpoints, refusal)

    bool is_ordinary() const {
        return !uses_ptrace && !checks_leaks && !has_capabilities && breakpoints.empty();
    }
};

/// For a thread that the helper holds at a breakpoint. If the condition has no value, the answer is an
/// InspectionFailure.
struct CheckCondition {
    pid_t process = 0;
    Rank rank = 0;
    Registers registers;
    SourceSpot spot;
    std::string condition;
    WIRE_FIELDS(process, rank, registers, spot, condition)
};

struct ConditionChecked {
    bool holds = false;
    WIRE_FIELDS(holds)
};

/// Where a thread was when it got a signal.
struct FaultPlace {
    Address pc = 0;
    Address stack_pointer = 0;
    WIRE_FIELDS(pc, stack_pointer)
};

/// A signal that is taken for a crash.
struct Fault {
    int signal = 0;
    std::optional<Address> address;
    FaultPlace place;
    WIRE_FIELDS(signal, address, place)
};

/// The stack of a thread that the helper holds, and the cause of its failure. With neither a signal nor a
/// breakpoint, it exits.
struct ExamineFailure {
    pid_t thread = 0;
    Registers registers;
    Fault fault;
    std::optional<Breakpoint::Purpose> breakpoint;
    std::optional<Fault> handled;  ///< If the thread is still in that handler, the stack ends there.
    /// Name the frames at once, because the process will have gone by the time that the starter asks.
    bool with_names = false;
    WantedVariables variables;
    WIRE_FIELDS(thread, registers, fault, breakpoint, handled, with_names, variables)
};

struct FailedStack {
    std::vector<Frame> frames;  ///< Outermost first. For an exception of Python's, its traceback.
    Address own_pc = 0;         ///< Of the innermost frame that is not in a language's or MPI's own library.
    bool is_in_handler = false;
    std::string cause;  ///< Empty if it is only the signal or the exit.
    std::string text;   ///< As in a Crash.
    WIRE_FIELDS(frames, own_pc, is_in_handler, cause, text)
};

/// The other answer to ExamineFailure: the program will go on after that exception.
struct NoFailure {
    WIRE_FIELDS()
};

struct MeasureProgress {
    RankList rank_list;
    WIRE_FIELDS(rank_list)
};

struct MeasuredProgress {
    /// Since the last look. Also if some rank is stopped, under a debugger, or cannot be read.
    bool any_may_have_moved = true;
    WIRE_FIELDS(any_may_have_moved)
};

struct CheckRecorder {
    RankList rank_list;
    WIRE_FIELDS(rank_list)
};

struct RecorderProblems {
    std::vector<Notice> notices;
    WIRE_FIELDS(notices)
};

/// The answer is NodeStacks.
struct CollectStacks {
    RankList rank_list;
    RankSet failing;  ///< Of these only the collectives are wanted.
    WIRE_FIELDS(rank_list, failing)
};

/// The answer is CodeNames.
struct NameFiles {
    std::vector<FileAddresses> files;
    RankList rank_list;
    WIRE_FIELDS(files, rank_list)
};

/// The agent removes the helper's traps if the helper dies. A new one is told of those that it has not found
/// itself.
struct NoteTraps {
    std::vector<TrapList> traps;
    WIRE_FIELDS(traps)
};

struct TrapsNoted {
    WIRE_FIELDS()
};

struct Inspection {
    using Question = std::variant<ScanProgram, ExamineFailure, MeasureProgress, CheckRecorder, CollectStacks,
                                  NameFiles, NoteTraps, CheckCondition>;

    Question question;
    bool with_lines = true;  ///< False after an agent has died of this question.
    /// Otherwise the agent closes the job's files before it answers, so that the job can unmount or delete
    /// them.
    bool more_follow = false;
    WIRE_FIELDS(question, with_lines, more_follow)
};

struct InspectionFailure {
    std::string reason;
    WIRE_FIELDS(reason)
};

using InspectionAnswer =
    std::variant<InspectionFailure, ProgramScan, FailedStack, NoFailure, MeasuredProgress, RecorderProblems,
                 NodeStacks, CodeNames, TrapsNoted, ConditionChecked>;

}  // namespace debugger_stop
