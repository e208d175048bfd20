#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/tracer/breakpoints.hpp"
#include "debugger_stop/tracer/fatal_event.hpp"
#include "debugger_stop/tracer/repeated_exec.hpp"
#include "debugger_stop/tracer/thread_control.hpp"
#include "debugger_stop/tracer/wait_tracker.hpp"

namespace debugger_stop {

/// Traces processes and all that they start, so that their programs cannot tell. It knows nothing of ranks,
/// reads no file of theirs, and never waits for one of them.
///
/// A thread is resumed as soon as its stop has been dealt with, unless something holds it. A stop is taken
/// from the kernel only if the thread is held, so our death loses no signal.
class Tracer {
public:
    /// The caller's name for some processes and their descendants.
    using Group = unsigned;

    struct Thread : ThreadControl {
        pid_t id = 0;
        pid_t process = 0;
        Group group = 0;
        std::shared_ptr<Breakpoints> breakpoints;  ///< Shared by all that share the memory.
        FatalEventDetector fatal_events;
        /// Of a main thread: when its process last got SIGTERM or SIGINT.
        std::optional<std::chrono::steady_clock::time_point> asked_to_end;
    };

    /// The first six come while the thread is stopped, and may hold it or let it go.
    struct Events {
        /// The child has yet to stop.
        std::function<void(const Thread& parent, const Thread& child)> on_birth;
        /// At the first stop of a child that has memory of its own.
        std::function<void(const Thread&)> on_forked;
        std::function<void(const Thread&)> on_exec;
        /// Its memory is closed to us, so its calls could not be resumed.
        std::function<void(const Thread&)> on_unreadable;
        std::function<void(const Thread&, const Breakpoint&)> on_breakpoint;
        /// Set only if crashes are of interest.
        std::function<void(const Thread&, const FatalEvent&)> on_fatal;
        /// It has ended, or has been detached.
        std::function<void(const Thread&)> on_gone;
        /// We collect every child's end, also of those that we do not trace.
        std::function<void(pid_t, WaitStatus)> on_child_ended;
        /// After each batch of the above.
        Callback on_progress;
    };

    /// SIGCHLD must be blocked.
    Tracer(EventLoop& loop, Events events);
    Tracer(const Tracer&) = delete;

    /// Takes every thread of one process. Returns false if we may not.
    bool seize(pid_t process, Group group, bool dies_with_us);

    /// Null if we do not trace it. The pointer lasts until the next call that changes anything.
    const Thread* find(pid_t thread) const;
    std::vector<pid_t> threads_where(const std::function<bool(const Thread&)>& condition) const;

    // These do nothing for a thread that we do not trace.

    /// For a process that has one thread, as at an exec. Its later threads and children are in that group
    /// too.
    void move_to_group(pid_t process, Group group);

    /// Stops the thread if it runs, and calls `on_held` once it is stopped. Each hold needs its own release.
    void hold(pid_t thread, Hold reason, Callback on_held = {});
    void release(pid_t thread, Hold reason);
    bool is_held(pid_t thread, Hold reason) const;

    /// Replaces the signal that a stopped thread is about to get.
    void set_signal(pid_t thread, int signal);

    /// The process's breakpoints stay, unless the caller removes them.
    void let_go(pid_t thread, DetachMode mode = DetachMode::running);
    /// Takes the breakpoints out of the threads that match, and lets them go.
    void let_go_all(const std::function<bool(const Thread&)>& condition,
                    DetachMode mode = DetachMode::running);

    /// Takes a thread that is stopped for a breakpoint or a signal. Its process is left stopped and untraced,
    /// with the thread where it is and marked as the one that has arrived.
    void stop_here(pid_t thread, SourceSpot spot);

    /// At an exec's stop. See RepeatedExec.
    void let_go_with_privileges(pid_t thread);

private:
    using State = ThreadControl::State;

    struct Tracee : Thread {
        Tracee(EventLoop& loop, Thread thread) : Thread(std::move(thread)), waits(loop, id) {}

        pid_t parent = 0;  ///< The thread that started this process, or else 0.

        std::vector<Callback> on_held;
        std::optional<Address> at_breakpoint;
        std::optional<Address> stepping_over;
        bool is_zombie = false;  ///< A main thread that has exited never stops again.
        WaitTracker waits;

        std::optional<RepeatedExec> repeated_exec;

        void call_on_held();
    };

    /// A breakpoint is out while a thread steps over it, and another thread that came by meanwhile would be
    /// missed. So all that share the memory are held, and those at a breakpoint step one at a time. turns.cpp
    /// has this.
    struct Round {
        std::vector<pid_t> held;
        std::deque<pid_t> waiting;
        std::vector<pid_t> asleep;  ///< In the kernel, as after a vfork. They will stop before they run.
        pid_t stepping = 0;
    };
    void wait_for_turn_if_needed(Tracee& tracee);
    void give_turns();
    void give_turns_soon();
    /// Returns whether the round is over.
    bool advance(const std::shared_ptr<Breakpoints>& memory, Round& round);

    Tracee* tracee(pid_t thread);
    void collect_stops();
    void handle(pid_t thread, WaitStatus status);
    Tracee* take_over_main_thread(pid_t process);
    void handle_unknown_thread(pid_t thread, WaitStatus status);
    void handle_stop(Tracee& tracee, State before);
    void check_is_readable(const Tracee& tracee) const;
    void handle_birth(Tracee& parent);
    void handle_exec(Tracee& tracee);
    /// Returns false if the trap is the program's own.
    bool handle_trap(Tracee& tracee) const;

    void move_on(Tracee& tracee);
    void keep_held(Tracee& tracee);
    static void resume(Tracee& tracee);
    void prepare_for_sigchld(const Tracee& child);
    void detach_unannounced();
    void forget(pid_t thread);

    EventLoop& loop_;
    Events events_;
    Fd child_signals_;
    Watch watch_;
    std::unordered_map<pid_t, Tracee> tracees_;
    /// New threads that have stopped before their parent told of them.
    std::map<pid_t, WaitStatus> unannounced_;
    Timer unannounced_check_;

    std::map<std::shared_ptr<Breakpoints>, Round> rounds_;
    Timer turn_check_{loop_};
    Timer straggler_check_{loop_};
};

}  // namespace debugger_stop
