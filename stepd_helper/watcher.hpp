#pragma once

#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/os/process.hpp"
#include "stepd_helper/program_scans.hpp"

namespace debugger_stop {

/// One of the ranks on this node.
struct RankKey {
    std::string launch;  ///< A RankClaim's, or empty for one of the step's tasks.
    Rank rank = 0;

    auto operator<=>(const RankKey&) const = default;
};

/// Traces ranks, with only the user's rights. For --debugger-program and --debugger-stop-at it does so until
/// they run that program and reach that place. For --debugger-crash it does so for as long as they live.
/// A launcher is traced too, so that each of its ranks is seen at its first instruction.
///
/// A program that would notice a tracer is let go, with a notice: one that is setuid, uses ptrace itself, or
/// runs LeakSanitizer.
class Watcher {
public:
    /// A thread that is about to end its process.
    struct Failure {
        RankKey key;
        pid_t process = 0;
        pid_t thread = 0;
        pid_t ranks_process = 0;  ///< The same as `process`, or an ancestor.
        bool has_mpi = false;
        bool was_asked_to_end = false;  ///< Lately, by SIGTERM or SIGINT.
        FatalEvent event;
    };

    /// How a watch has ended, for a rank that lives.
    enum class Outcome {
        arrived,   ///< It has SIGSTOP pending or in effect, if it was to stop.
        stopped,   ///< For a debugger, or at its crash.
        released,  ///< It runs on.
    };

    /// What is to become of a rank when it has arrived.
    enum class Aim { release, guard, stop };

    struct Events {
        /// Set only if launchers are to be followed. One has started this process. Gives nothing to leave it
        /// alone.
        std::function<std::optional<Aim>(const RankClaim&, pid_t)> on_launched;
        /// The rank has turned out to be a launcher, or to have one with ranks beneath it.
        std::function<void(const RankKey&)> on_launcher;
        /// The rank is this process from now on.
        std::function<void(const RankKey&, pid_t)> on_identified;
        /// We have let go of the rank, or it has arrived and is guarded now.
        std::function<void(const RankKey&, Outcome)> on_ended;
        /// A debugger of the rank's own, for which we had let go of it, has exited.
        std::function<void(const RankKey&)> on_free;
        std::function<void(const RankKey&, const std::string&)> on_notice;
        /// The rank's program has no code at the line that it is to stop at.
        std::function<void(const RankKey&, const std::string&)> on_refusal;
        std::function<void(pid_t, WaitStatus)> on_child_ended;
        /// After each batch of the above.
        Callback on_progress;
        /// Set only if crashes are of interest. Returns whether to hold the thread until let_die() or keep().
        std::function<bool(const Failure&)> on_failure;
    };

    /// SIGCHLD must be blocked.
    Watcher(EventLoop& loop, InspectionClient& inspector, const Plan& plan, Events events);
    Watcher(const Watcher&) = delete;

    /// Takes a task that is stopped at exec, and lets it run until it arrives. Returns false, and leaves it,
    /// if we may not trace it.
    bool search(const RankKey& key, const Process& task, Aim aim);

    /// Traces a launcher or a script, and whatever that starts, for their ranks. Returns false if we may not.
    bool follow(const RankKey& key, pid_t process);
    /// Traces a process and all beneath it, for as long as they live. They get breakpoints on MPI_Abort and
    /// MPI's fatal errors, after which Slurm kills the whole step at once, and one for Python's uncaught
    /// exceptions. Returns false if we may not.
    bool guard(const RankKey& key, pid_t process);

    void let_die(pid_t thread);
    /// Leaves the thread's process stopped and untraced instead, without the signal. Returns false if it has
    /// gone.
    bool keep(pid_t thread);

    /// Ends the watch on the rank that this process belongs to, and stops the process, for a debugger to
    /// take. Returns that rank, if it was watched.
    std::optional<RankKey> hand_over(pid_t process);
    /// Lets all guarded ranks run on untraced, and perhaps those that have yet to arrive too.
    void release_all(bool ends_searches);
    /// Lets go of what is left of a launch whose ranks have all ended.
    void forget(const std::string& launch);

    /// Whether some thread that we are letting go of has yet to stop for that.
    bool is_releasing() const;

    ProgramScans& scans() { return scans_; }
    Tracer& tracer() { return tracer_; }
    bool is_tracing(pid_t thread) const { return tracer_.find(thread) != nullptr; }
    bool stop_was_found() const { return stop_was_found_; }
    /// The watched processes that a signal has stopped.
    std::vector<pid_t> stopped_processes() const;

private:
    using Thread = Tracer::Thread;
    using Group = Tracer::Group;

    struct RankWatch {
        enum class Phase {
            finding_program,  ///< The task and all its descendants are traced.
            finding_stop,     ///< `process` has breakpoints, and the wrappers above it are let go.
            finding_ranks,    ///< `process` is a launcher, or may start one, and is no rank.
            guarding,
            ending,  ///< When the last thread of `process` has been let go, `outcome` is announced.
            over,    ///< Other processes may still be on their way out.
        };

        RankKey key;
        Phase phase = Phase::guarding;
        pid_t process = 0;  ///< The task, until a program has been found beneath it.
        Aim aim = Aim::release;
        bool has_launcher = false;  ///< Among its processes, now or earlier.
        bool has_ranks = false;     ///< That launcher has started some.
        bool is_identified =
            false;  ///< `process` has run the program, and stays the rank if it executes another.
        bool uses_ptrace = false;
        Outcome outcome = Outcome::arrived;
    };
    using Phase = RankWatch::Phase;

    /// A debugger that a rank has started.
    struct RanksDebugger {
        Process process;
        std::optional<Watch> exit;
    };

    Group add_watch(const RankWatch& watch);
    bool is_empty(Group group) const;

    void handle_birth(const Thread& parent, const Thread& child);
    void handle_exec(const Thread& thread);
    /// Takes a process of the rank at a program's start.
    void handle_program(const Thread& thread, ProgramScans::Moment moment);
    void adopt_if_launched(const Thread& thread);
    bool is_sought(const RankWatch& watch, pid_t process) const;
    void take_as_launcher(Group group);
    void seize_launchers(pid_t process, Group group);
    void handle_breakpoint(const Thread& thread, const Breakpoint& breakpoint);
    void check_condition(const Thread& thread, SourceSpot spot);
    void arrive(const Thread& thread, SourceSpot spot);
    void handle_fatal(const Thread& thread, const FatalEvent& event);
    void handle_gone(const Thread& thread);
    void handle_scan(const Thread& thread, const ProgramScan& scan, bool is_at_exec);

    void admit_if_guarded(const Thread& thread) const;
    void take_as_rank(Group group, pid_t process, ProgramScans::Moment moment);
    void end_watch(Group group, Outcome outcome);

    void give_up_on_process(const Thread& thread, std::string_view why);
    void yield_to_debugger(const Thread& thread);
    void hold_until_others_have_left(const Thread& thread);
    void release_if_others_have_left(bool in_any_case);
    void release_siblings(pid_t process);

    EventLoop& loop_;
    InspectionClient& inspector_;
    std::string program_;
    bool seeks_stop_;
    std::string condition_;
    ProgramScans::Goal failures_goal_;
    bool stop_was_found_ = false;
    bool is_under_yama_ = yama_scope() == 1;
    Events events_;
    Tracer tracer_;
    ProgramScans scans_;
    std::map<Group, RankWatch> watches_;
    Group groups_ = 0;
    std::map<RankKey, RanksDebugger> debuggers_;
    std::set<pid_t> awaiting_departures_;
    Timer departure_deadline_;
    std::set<pid_t> with_held_siblings_;
    Timer sibling_release_;
};

}  // namespace debugger_stop
