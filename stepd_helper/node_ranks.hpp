#pragma once

#include <csignal>
#include <memory>
#include <vector>

#include "debugger_stop/os/process.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "stepd_helper/rank_phase.hpp"
#include "stepd_helper/watcher.hpp"

namespace debugger_stop {

/// The step's tasks on this node, or the ranks of one launch, and the stops that we still have to undo.
class NodeRanks {
public:
    using Clock = std::chrono::steady_clock;

    /// Takes tasks that are stopped at exec.
    NodeRanks(std::vector<Process> tasks, int signal_on_failure);
    /// Begins with no rank.
    explicit NodeRanks(std::string launch) : launch_(std::move(launch)) {}
    NodeRanks(const NodeRanks&) = delete;
    /// Leaves no rank stopped. If there never was a plan, they get the signal for a failure.
    ~NodeRanks();

    /// Whether follow() will need a Watcher.
    bool needs_watcher(const Plan& plan) const;

    /// Lets the tasks run that are not to stay stopped at exec, watching them if the plan says so.
    void follow(const Plan& plan, Watcher* watcher);

    /// Takes a process that a launcher has just started, unless a living one has its number.
    std::optional<Watcher::Aim> add_launched(Rank rank, pid_t process, EventLoop& loop, Callback on_exit);

    /// Takes a rank that has been running, and guards it if the plan says so.
    void adopt(Rank rank, pid_t process, EventLoop& loop, Callback on_exit);

    // The Watcher's events.
    void handle_identified(Rank rank, pid_t process);
    void handle_launcher(Rank rank);
    void handle_watch_ended(Rank rank, Watcher::Outcome outcome);
    void handle_free(Rank rank) { slot_of(rank).apply(RankEvent::watch_released); }
    void handle_notice(Rank rank, const std::string& text);
    void handle_refusal(Rank rank, const std::string& text) { notices_.push_back({rank, text, true}); }
    void handle_hand_over(Rank rank) { slot_of(rank).apply(RankEvent::debugger_wants_it); }

    bool has_launcher() const;
    bool all_have_exited() const;

    /// Null unless ranks are watched.
    Watcher* watcher() { return watcher_; }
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

    /// The ranks that their user has stopped are to stay so when we have gone.
    void disown_users_stops();
    /// That may be before the debugger had attached, or before the rank had stopped.
    void debugger_has_gone(Rank rank);

    /// While a tool is attached to srun, no rank is guarded.
    void set_tool_attached(bool is_attached) { tool_is_attached_ = is_attached; }

    /// Stops watching for crashes, permanently.
    void stop_guarding() { guards_ = guards_wrappers_ = false; }

    RankList rank_list() const;

    /// Those that Slurm or the launcher has started, and all beneath them.
    std::vector<Process> all_processes() const;

    /// Returns whether the rank was in a stop of an option's, and so must have been continued by someone
    /// else.
    bool task_ended(pid_t task, int fatal_signal);

    /// The ranks whose state has changed since the last call.
    Report take_changes();
    /// Sends srun a notice about every rank. No rank gets the same one twice.
    void tell_of_all(const std::string& text);
    std::vector<Notice> take_notices() { return std::exchange(notices_, {}); }

private:
    /// slurmstepd tells only of a task's end.
    struct LaunchedProcess {
        Process process;
        std::optional<Watch> exit;
    };

    struct Slot {
        pid_t task = 0;   ///< Or the process that a launcher has started.
        Process process;  ///< That, or the program that was found beneath it.
        RankReport report;
        RankPhase phase = RankPhase::stopped;
        Clock::time_point stopped_at;
        bool has_changed = true;  ///< The starter has yet to get `report`.
        /// The watch has left it, and its SIGSTOP may still be on the way.
        bool is_stop_unconfirmed = false;
        bool seemed_to_run = false;  ///< When notice_outside_continue() last looked.

        std::unique_ptr<LaunchedProcess> launched;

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
    RankKey key_of(const Slot& slot) const { return {launch_, slot.report.rank}; }
    Watcher::Aim aim_for(Rank rank) const;
    void start_task(Slot& slot, const Plan& plan);
    void start_watch(Slot& slot);
    /// For a rank that runs, or is about to: watches it for crashes if the plan says so.
    void guard(Slot& slot);
    bool awaits_guard(const Slot& slot) const {
        return slot.phase == RankPhase::running_unwatched && !tool_is_attached_;
    }
    void try_to_continue(Slot& slot);

    void tell(Rank rank, const std::string& text);

    std::string launch_;  ///< Empty for tasks.
    int signal_on_failure_ = SIGCONT;
    bool all_are_launchers_ = false;
    bool guards_ = false;
    bool guards_wrappers_ = false;
    bool tool_is_attached_ = false;
    std::vector<Slot> slots_;
    RankSet to_stop_;
    Watcher* watcher_ = nullptr;
    std::vector<Notice> notices_;
    std::map<std::string, RankSet> told_;
    Clock::time_point sampled_ = Clock::now();
    std::size_t next_to_look_at_ = 0;
    bool has_plan_ = false;
};

}  // namespace debugger_stop
