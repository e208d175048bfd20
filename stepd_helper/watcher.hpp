#pragma once

#include "debugger_stop/os/process.hpp"
#include "stepd_helper/program_scans.hpp"

namespace debugger_stop {

/// Traces ranks, with only the user's rights. For --debugger-program and --debugger-stop-at it does so until
/// they run that program and call that function. For --debugger-crash it does so for as long as they live.
///
/// A program that would notice a tracer is let go, with a notice: one that is setuid, uses ptrace itself, or
/// runs LeakSanitizer.
class Watcher {
public:
    /// A thread that is about to end its process.
    struct Failure {
        Rank rank = 0;
        pid_t process = 0;
        pid_t thread = 0;
        pid_t ranks_process = 0;  ///< The same as `process`, or an ancestor.
        bool has_mpi = false;
        FatalEvent event;
    };

    /// How a watch has ended, for a rank that lives.
    enum class Outcome {
        arrived,   ///< It has SIGSTOP pending or in effect, if it was to stop.
        stopped,   ///< For a debugger, or at its crash.
        released,  ///< It runs on.
    };

    struct Events {
        /// The rank is this process from now on.
        std::function<void(Rank, pid_t)> on_identified;
        /// We have let go of the rank.
        std::function<void(Rank, Outcome)> on_ended;
        /// A debugger of the rank's own, for which we had let go of it, has exited.
        std::function<void(Rank)> on_free;
        std::function<void(Rank, const std::string&)> on_notice;
        std::function<void(pid_t, WaitStatus)> on_child_ended;
        /// After each batch of the above.
        Callback on_progress;
        /// Set only if crashes are of interest. Returns whether to hold the thread until let_die() or keep().
        std::function<bool(const Failure&)> on_failure;
    };

    /// Either name may be empty. SIGCHLD must be blocked.
    Watcher(EventLoop& loop, InspectionClient& inspector, std::string program, std::string function,
            Events events);
    Watcher(const Watcher&) = delete;

    /// Takes a task that is stopped at exec, and lets it run until it arrives. Returns false, and leaves it,
    /// if we may not trace it.
    bool search(Rank rank, const Process& task, bool is_to_stop);
    /// Traces a process and all beneath it, for as long as they live. They get a breakpoint on MPI_Abort,
    /// after which Slurm kills the whole step at once. Returns false if we may not.
    bool guard(Rank rank, pid_t process);

    void let_die(pid_t thread);
    /// Leaves the thread's process stopped and untraced instead, without the signal. Returns false if it has
    /// gone.
    bool keep(pid_t thread);

    /// Ends the watch on the rank that this process belongs to, and stops the process, for a debugger to
    /// take. Returns that rank, if it was watched.
    std::optional<Rank> hand_over(pid_t process);
    /// Lets all guarded ranks run on untraced, and perhaps those that have yet to arrive too.
    void release_all(bool ends_searches);
    /// Whether some thread that we are letting go of has yet to stop for that.
    bool is_releasing() const;

    ProgramScans& scans() { return scans_; }
    Tracer& tracer() { return tracer_; }
    bool is_tracing(pid_t thread) const { return tracer_.find(thread) != nullptr; }
    bool function_was_found() const { return function_was_found_; }
    /// The watched processes that a signal has stopped.
    std::vector<pid_t> stopped_processes() const;

private:
    using Thread = Tracer::Thread;
    using Group = Tracer::Group;

    struct RankWatch {
        enum class Phase {
            finding_program,   ///< The task and all its descendants are traced.
            finding_function,  ///< `process` has breakpoints, and the wrappers above it are let go.
            guarding,
            ending,  ///< When the last thread of `process` has been let go, `outcome` is announced.
            over,    ///< Other processes may still be on their way out.
        };

        Rank rank = 0;
        Phase phase = Phase::guarding;
        pid_t process = 0;  ///< The task, until a program has been found beneath it.
        bool is_to_stop = false;
        bool uses_ptrace = false;
        Outcome outcome = Outcome::arrived;
    };
    using Phase = RankWatch::Phase;

    /// A debugger that a rank has started.
    struct RanksDebugger {
        Process process;
        std::optional<Watch> exit;
    };

    Group add_watch(RankWatch watch);

    void handle_birth(const Thread& parent, const Thread& child);
    void handle_exec(const Thread& thread);
    void handle_breakpoint(const Thread& thread, Breakpoint::Purpose purpose);
    void handle_fatal(const Thread& thread, const FatalEvent& event);
    void handle_gone(const Thread& thread);
    void handle_scan(const Thread& thread, const ProgramScan& scan, bool is_at_exec);

    void admit_if_guarded(const Thread& thread) const;
    void take_as_rank(Group group, pid_t process, ProgramScans::Moment moment);
    void end_watch(Group group, Outcome outcome);
    /// Takes the breakpoints out of the threads that match, and lets them go.
    void let_go(const std::function<bool(const Thread&)>& condition, DetachMode mode = DetachMode::running);
    void give_up_on_process(const Thread& thread, std::string_view why);
    void yield_to_debugger(const Thread& thread);
    void hold_until_others_have_left(const Thread& thread);
    void release_if_others_have_left(bool in_any_case);
    void release_siblings(pid_t process);

    EventLoop& loop_;
    std::string program_;
    bool seeks_function_;
    bool function_was_found_ = false;
    bool is_under_yama_ = yama_scope() == 1;
    Events events_;
    Tracer tracer_;
    ProgramScans scans_;
    std::map<Group, RankWatch> watches_;
    Group groups_ = 0;
    std::map<Rank, RanksDebugger> debuggers_;
    std::set<pid_t> awaiting_departures_;
    Timer departure_deadline_;
    std::set<pid_t> with_held_siblings_;
    Timer sibling_release_;
};

}  // namespace debugger_stop
