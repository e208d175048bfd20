#pragma once

#include <list>
#include <map>
#include <set>

#include "debugger_stop/event_loop.hpp"
#include "debugger_stop/inspect/capture.hpp"
#include "debugger_stop/process.hpp"
#include "debugger_stop/wait_status.hpp"
#include "stepd_helper/watch/breakpoints.hpp"
#include "stepd_helper/watch/downfall.hpp"

namespace debugger_stop {

/// Follows ranks, with the user's rights alone, until they run a program, or call a function, or both in
/// turn.
///
///   1. Searching: the task and all its descendants are traced, until one executes the program.
///   2. Chasing: that process has breakpoints on the function. All other processes are let go.
///   3. Leaving: a thread has arrived. The breakpoints come out, and each thread is let go at its next stop,
///      into a group-stop. When the last has gone, the rank has arrived.
///
/// For --debugger-crash it also guards ranks: all their processes stay traced, with a breakpoint on
/// MPI_Abort, after which Slurm kills the whole step at once. Under Yama, --debugger-hang guards wrappers
/// too.
class Watcher {
public:
    struct Casualty {
        Rank rank = 0;
        pid_t process = 0;
        pid_t thread = 0;
        bool is_rank_itself = false;
        Downfall downfall;
    };

    struct Events {
        /// The rank is this process from now on.
        std::function<void(Rank, pid_t)> on_identified;
        /// We have let go of the rank. It has SIGSTOP pending or in effect, if it was to stop.
        std::function<void(Rank, bool was_given_up)> on_arrived;
        std::function<void(Rank, const std::string&)> on_notice;
        /// After each batch of the above.
        Callback on_progress;
        /// Set only if crashes are of interest. Returns whether to hold the thread until let_fall() or
        /// keep().
        std::function<bool(const Casualty&)> on_casualty;
    };

    /// Either name may be empty. SIGCHLD must be blocked.
    Watcher(EventLoop& loop, std::string program, const std::string& function, Events events);
    Watcher(const Watcher&) = delete;
    ~Watcher();

    /// Takes a task that is stopped at exec, and lets it run. Returns false, and leaves it, if we may not
    /// trace it.
    bool watch(Rank rank, const Process& task, bool is_to_stop);
    /// Traces a process and all beneath it, for as long as they live. Returns false if we may not.
    bool guard(Rank rank, pid_t process);
    void let_fall(pid_t thread);
    /// Leaves the thread's process stopped and untraced instead, without the signal. Returns false if it has
    /// gone.
    bool keep(pid_t thread);

    bool holds_a_casualty() const;

    /// For all who look into the ranks, so that the node reads each binary once.
    BinaryCache& binaries() { return binaries_; }

    bool is_tracing(pid_t thread) const { return tracees_.contains(thread); }
    /// It is neither stopped nor under a debugger.
    bool runs_freely(pid_t process) const;
    /// A Pause for any thread of the node's ranks.
    std::string pause(pid_t thread, const Look& look) const;

    bool function_was_found() const { return quest_ && quest_->function_was_found; }

    /// The watched processes that a signal has stopped.
    std::vector<pid_t> stopped_processes() const;

    /// Ends the watch on the rank that this process belongs to, and stops the process, for a debugger to
    /// take. Returns that rank, if it was watched.
    std::optional<Rank> give_up(pid_t process);

    /// Keeps a thread in a ptrace-stop, from the call of `on_held` until release(). Returns false if it is
    /// not ours.
    bool hold(pid_t thread, Callback on_held);
    void release(pid_t thread);

private:
    struct Hunt {
        Rank rank = 0;
        pid_t task = 0;
        bool is_to_stop = false;
        pid_t quarry = 0;  ///< The rank's process, once known.
        bool was_given_up = false;
        bool is_guard = false;
        bool is_kept = false;
        bool is_leaving = false;
        bool has_arrived = false;
    };

    struct Tracee {
        Hunt* hunt = nullptr;
        pid_t process = 0;
        std::shared_ptr<Breakpoints> breakpoints;  ///< Shared by all that share the memory.
        bool is_leaving = false;
        bool is_group_stopped = false;
        bool is_new_fork = false;  ///< It has yet to run.
        std::optional<Address> stepping_over;
        Callback fall;  ///< Set while it is held as a casualty.
        Callback on_held;
        std::optional<WaitStatus> held_at;
    };

    std::shared_ptr<Breakpoints> break_at_mpi_abort(pid_t process);
    void collect_stops();
    void handle(pid_t thread, WaitStatus status);
    void handle_birth(const Tracee& parent, pid_t parent_thread, int event);
    void handle_exec(pid_t thread);
    /// Returns false if the trap is the program's own.
    bool handle_trap(pid_t thread, std::optional<Address> stepped_over);

    /// Returns whether the thread is now held. `fall` is then what lets it go on.
    bool hold_as_casualty(pid_t thread, const std::optional<Downfall>& downfall, Callback fall);
    void thaw(pid_t process);
    void step_over(pid_t thread, Address breakpoint);
    unsigned trace_options() const;
    void let_go_of(Hunt& hunt, pid_t process);

    void take_as_quarry(Hunt& hunt, pid_t process);
    void leave(Hunt& hunt, pid_t except_process = 0);
    void move_on(pid_t thread, WaitStatus status, int signal);
    void release_strays();
    void forget(pid_t thread);

    std::string program_;
    bool is_under_yama_ = yama_scope() == 1;
    BinaryCache binaries_;
    std::optional<Quest> quest_;
    Quest mpi_abort_{binaries_, "MPI_Abort", "mpi"};
    DownfallDetector downfalls_;
    Events events_;
    Fd child_signals_;
    Watch watch_;
    /// Processes with a casualty. Another thread could else end them in its own way.
    std::set<pid_t> frozen_;
    std::set<pid_t> to_thaw_;
    Timer thaw_;
    std::list<Hunt> hunts_;
    std::map<pid_t, Tracee> tracees_;
    /// New threads that have stopped before their parent told of them.
    std::map<pid_t, WaitStatus> unannounced_;
};

}  // namespace debugger_stop
