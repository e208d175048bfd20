#include "debugger_stop/tracer/thread_control.hpp"

#include <algorithm>
#include <utility>

namespace debugger_stop {

bool ThreadControl::is_held_for(Hold reason) const { return std::ranges::contains(holds_, reason); }

bool ThreadControl::is_held_only_for(Hold reason) const {
    return std::ranges::all_of(holds_, [reason](Hold hold) { return hold == reason; });
}

ThreadControl::State ThreadControl::did_stop(WaitStatus stop) {
    stop_ = stop;
    signal_ = stop.signal_to_pass();
    return std::exchange(state_, State::handling);
}

bool ThreadControl::add_hold(Hold reason) {
    holds_.push_back(reason);
    return state_ == State::running;
}

bool ThreadControl::request_detach(DetachMode mode) {
    detach_mode_ = std::max(detach_mode_, mode);
    return state_ == State::running;
}

void ThreadControl::remove_hold(Hold reason) {
    if (const auto hold = std::ranges::find(holds_, reason); hold != holds_.end()) holds_.erase(hold);
}

ThreadControl::Move ThreadControl::next_move(const Circumstances& circumstances) {
    const Move move = choose_move(circumstances);
    // Detaching fails if the thread has been killed. It then runs, until its end is reported.
    state_ = move == Move::none || move == Move::hold ? State::held : State::running;
    return move;
}

ThreadControl::Move ThreadControl::choose_move(const Circumstances& circumstances) const {
    using Exec = Circumstances::Exec;
    if (holds_.empty() && !is_leaving()) return Move::resume;
    if (circumstances.repeated_exec == Exec::being_repeated) return Move::resume;

    // At a system call's stop, a call that was cut short cannot be resumed yet.
    if (stop_.kind() == WaitStatus::Kind::call_stop && circumstances.repeated_exec == Exec::none)
        return Move::resume_and_interrupt;
    // A signal must not wait for a hold, unless it is the reason for it.
    if (signal_ != 0 && !holds_.empty() && !is_held_for(Hold::failure)) return Move::resume_and_interrupt;

    if (circumstances.is_stepping) return Move::resume_to_its_trap;
    if (!holds_.empty()) return state_ == State::held ? Move::none : Move::hold;
    // It may have hit a breakpoint just before it was asked to stop.
    return stop_.event() == PTRACE_EVENT_STOP && circumstances.has_trap_pending() ? Move::resume_to_its_trap
                                                                                  : Move::detach;
}

}  // namespace debugger_stop
