#pragma once

#include <vector>

#include "debugger_stop/os/process.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "stepd_helper/rank_phase.hpp"
#include "stepd_helper/watcher.hpp"

namespace debugger_stop {

/// The step's ranks on this node, and the stops that we still have to undo.
class NodeRanks {
public:
    using Clock = std::chrono::steady_clock;

    /// Takes tasks that are stopped at exec.
    NodeRanks(std::vector<Process> tasks, int signal_on_failure);
    NodeRanks(const NodeRanks&) = delete;
    /// Leaves no rank stopped. If there never was a plan, they get the signal for a failure.
    ~NodeRanks();

    /// Lets the ranks run that are not to stay stopped at exec, watching them if the plan says so.
    /// `events` has the Watcher's events that are not about our ranks' states.
    void follow(const Plan& plan, EventLoop& loop, InspectionClient& scanner, Watcher::Events events);
    /// Null unless ranks are watched.
    Watcher* watcher() { return watcher_ ? &*watcher_ : nullptr; }
    bool has_plan() const { return has_plan_; }

    /// Those of these ranks that are in our stop are to be continued.
    void request_continue(const RankSet& ranks, ContinueScope scope);
    /// Continues the ranks for which that was requested. One that a debugger traces gets no signal, and will
    /// fall back into our stop when that detaches. Guards the ranks that a debugger has left. Returns whether
    /// any rank still waits for its debugger to go.
    bool continue_pending();
    /// The ranks that the timeout is for: not those that their user has stopped on purpose.
    RankSet timed_ranks(Clock::time_point stopped_by = Clock::time_point::max()) const;
    std::optional<Clock::time_point> earliest_timed_stop() const;
    /// Whether one of these ranks is in our stop with no debugger on it.
    bool any_is_waiting(const RankSet& ranks) const;
    /// Notices that someone else has continued our stopped ranks. Each call reads the state of one rank, and
    /// of all only if that one runs. Returns whether a rank that the timeout is for was continued.
    bool notice_outside_continue();
    /// Sends SIGCONT to the ranks in our stop that are not tasks themselves.
    void signal_stopped_workers() const;
    /// Returns false if the rank has gone, or is being kept for another of its threads.
    bool keep_crashed(Rank rank, const CrashSite& site);
    RankSet crashed_ranks() const;
    void adopt_stops(const RankSet& ranks);
    /// Ends the watch on a process, and stops it for a debugger. Returns its rank, if it was watched.
    std::optional<Rank> hand_over(pid_t process);
    /// That may be before the debugger had attached, or before the rank had stopped.
    void debugger_has_gone(Rank rank);

    /// While a tool is attached to srun, no rank is guarded.
    void yield_to_tool(bool ends_searches);
    void tool_has_left() { tool_is_attached_ = false; }
    /// Stops watching for crashes, permanently.
    void stop_guarding();

    RankList rank_list() const;

    /// Returns whether the rank was in a stop of an option's, and so must have been continued by someone
    /// else.
    bool task_ended(pid_t task, int fatal_signal);

    /// The ranks whose state has changed since the last call.
    Report take_changes();
    /// Sends srun a notice about every rank. No rank gets the same one twice.
    void tell_of_all(const std::string& text);
    std::vector<Notice> take_notices() { return std::exchange(notices_, {}); }

private:
    struct Slot {
        pid_t task = 0;
        Process process;  ///< The task, or the program that was found beneath it.
        RankReport report;
        RankPhase phase = RankPhase::stopped;
        Clock::time_point stopped_at;
        bool has_changed = true;  ///< The starter has yet to get `report`.
        /// The watch has left it, and its SIGSTOP may still be on the way.
        bool is_stop_unconfirmed = false;
        bool seemed_to_run = false;  ///< When notice_outside_continue() last looked.

        void apply(RankEvent event) { phase = next_phase(phase, event); }
        /// As opposed to one that is kept at its crash, or is about to be continued.
        bool awaits_its_user() const {
            return phase == RankPhase::stopped || phase == RankPhase::stopped_by_user;
        }
        /// What the kernel says now, of a rank that we have stopped.
        ProcessState observed_state() const;
        void set_state(ProcessState state);
    };

    Slot& slot_of(Rank rank);
    void start_watch(Slot& slot);
    /// For a rank that runs, or is about to: watches it for crashes if the plan says so.
    void guard(Slot& slot);
    bool awaits_guard(const Slot& slot) const {
        return slot.phase == RankPhase::running_unwatched && !tool_is_attached_;
    }
    void try_to_continue(Slot& slot);
    void end_watch(Slot& slot, Watcher::Outcome outcome);
    void tell(Rank rank, const std::string& text);

    int signal_on_failure_;
    bool guards_ = false;
    bool guards_wrappers_ = false;
    bool tool_is_attached_ = false;
    std::vector<Slot> slots_;
    RankSet to_stop_;
    std::optional<Watcher> watcher_;
    std::vector<Notice> notices_;
    std::map<std::string, RankSet> told_;
    Clock::time_point sampled_ = Clock::now();
    std::size_t next_to_look_at_ = 0;
    bool has_plan_ = false;
};

}  // namespace debugger_stop
