#pragma once

#include <functional>
#include <vector>

#include "debugger_stop/os/wait_status.hpp"

namespace debugger_stop {

/// Why a thread is kept in its ptrace-stop.
enum class Hold {
    look,              ///< An agent reads its registers and stack.
    scan,              ///< An agent reads its program's symbols.
    condition,         ///< An agent checks the condition of the breakpoint that it is at.
    turn,              ///< It or another thread is to step over a breakpoint, while the others wait.
    failure,           ///< It is about to end its process, and that is being reported.
    siblings_failure,  ///< Another thread of its process is.
    departures,        ///< It is about to trace processes that we have yet to detach from.
};

/// Whether a thread is to be detached at its next stop.
enum class DetachMode {
    none,
    running,
    stopped,  ///< Into a group-stop, where a debugger must find it in its own code.
};

/// The state machine of one traced thread. It decides what is to be done at each stop, and makes no system
/// call.
///
///     newborn, forked, running ──stop──▶ handling ──next_move──▶ running, or held
///                                            held ──next_move──▶ running
class ThreadControl {
public:
    enum class State {
        newborn,  ///< Its parent has told of it, and it has yet to stop.
        forked,   ///< The same, for a child with memory of its own.
        running,
        handling,  ///< It is stopped, and the tracer is in the middle of that.
        held,
    };

    enum class Move {
        none,                  ///< It was held, and still is.
        hold,                  ///< It stays in this stop.
        resume,                ///< With signal().
        resume_and_interrupt,  ///< It cannot stay or be detached at this stop, and needs another.
        resume_to_its_trap,    ///< Without a signal: a SIGTRAP of ours is still to come, and must not find it
                               ///< untraced.
        detach,                ///< With signal().
    };

    /// What next_move() must know of the tracer's other work on the thread.
    struct Circumstances {
        enum class Exec { none, being_repeated, ready };
        Exec repeated_exec = Exec::none;
        bool is_stepping = false;  ///< Over a breakpoint.
        std::function<bool()> has_trap_pending = [] { return false; };
    };

    explicit ThreadControl(State state = State::running, DetachMode mode = DetachMode::none)
        : state_(state), detach_mode_(mode) {}

    State state() const { return state_; }
    DetachMode detach_mode() const { return detach_mode_; }
    bool is_leaving() const { return detach_mode_ != DetachMode::none; }
    bool is_held_for(Hold reason) const;
    bool is_held_only_for(Hold reason) const;
    /// The latest.
    WaitStatus stop() const { return stop_; }
    bool is_group_stopped() const { return stop_.kind() == WaitStatus::Kind::group_stop; }
    /// To deliver when it goes on.
    int signal() const { return signal_; }

    /// Returns the state that it was in.
    State did_stop(WaitStatus stop);
    void set_signal(int signal) { signal_ = signal; }

    /// These two return whether the thread needs a PTRACE_INTERRUPT for it.
    [[nodiscard]] bool add_hold(Hold reason);
    [[nodiscard]] bool request_detach(DetachMode mode);
    /// Each hold needs its own removal.
    void remove_hold(Hold reason);
    void remove_all_holds() { holds_.clear(); }

    /// For a thread that is being handled or held. The caller must make the move.
    Move next_move(const Circumstances& circumstances);

private:
    Move choose_move(const Circumstances& circumstances) const;

    State state_;
    DetachMode detach_mode_;
    WaitStatus stop_{0};
    int signal_ = 0;
    std::vector<Hold> holds_;
};

}  // namespace debugger_stop
