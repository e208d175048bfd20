#pragma once

namespace debugger_stop {

/// What the helper is doing with one rank, which decides who may continue it.
enum class RankPhase {
    stopped,              ///< By an option, or for a debugger. The timeout continues it.
    stopped_by_user,      ///< By `sdebug stop`. The timeout leaves it.
    kept_at_crash,        ///< Only `sdebug continue` and its own timeout let it die.
    continue_pending,     ///< It gets its SIGCONT as soon as no debugger has it.
    running,              ///< And watched, if the plan says so.
    running_unwatched,    ///< It is to be watched again as soon as no debugger has it or may want it.
    handing_over,         ///< The watch is ending, and will leave it stopped for a debugger.
    hand_over_cancelled,  ///< The same, but that debugger has gone.
    exited,
};

enum class RankEvent {
    runs,            ///< We have let it run, or someone else has.
    runs_unwatched,  ///< The same, but it could not be watched yet.
    watch_released,  ///< The watch has ended, and left it running.
    watch_stopped,   ///< The watch has ended, and left it stopped.
    crash_kept,
    user_stopped,
    continue_requested,
    crash_continue_requested,  ///< A request that is also for ranks that are kept at a crash.
    debugger_wants_it,
    debugger_gone,
    task_ended,
};

/// All transitions. An event that means nothing in a phase leaves it as it is.
constexpr RankPhase next_phase(RankPhase phase, RankEvent event) {
    using enum RankPhase;
    if (phase == exited) return exited;
    const bool awaits_user = phase == stopped || phase == stopped_by_user;
    const bool is_handing_over = phase == handing_over || phase == hand_over_cancelled;
    switch (event) {
        case RankEvent::runs: return running;
        case RankEvent::runs_unwatched: return running_unwatched;
        case RankEvent::watch_released:
            return phase == running || is_handing_over ? running_unwatched : phase;
        case RankEvent::watch_stopped: return phase == hand_over_cancelled ? continue_pending : stopped;
        case RankEvent::crash_kept: return kept_at_crash;
        case RankEvent::user_stopped: return is_handing_over ? phase : stopped_by_user;
        case RankEvent::continue_requested: return awaits_user ? continue_pending : phase;
        case RankEvent::crash_continue_requested:
            return awaits_user || phase == kept_at_crash ? continue_pending : phase;
        case RankEvent::debugger_wants_it: return handing_over;
        case RankEvent::debugger_gone:
            return phase == handing_over ? hand_over_cancelled : phase == stopped ? continue_pending : phase;
        case RankEvent::task_ended: return exited;
    }
    return phase;
}

/// Whether the rank is in a stop of ours, which we must undo before we exit.
constexpr bool needs_sigcont(RankPhase phase) {
    using enum RankPhase;
    return phase == stopped || phase == stopped_by_user || phase == kept_at_crash ||
           phase == continue_pending;
}

}  // namespace debugger_stop
