#pragma once

#include <vector>

#include "debugger_stop/os/process.hpp"
#include "debugger_stop/protocol/starter.hpp"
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
    /// Continues the ranks that are owed it. One that a debugger traces gets no signal, and will fall back
    /// into our stop when that detaches. Guards the ranks that a debugger has left. Returns whether any rank
    /// still waits for its debugger to go.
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
    std::optional<Rank> lend(pid_t process);
    /// The debugger has gone, perhaps before it had attached, or before the rank had even stopped.
    void take_back(Rank rank);

    /// While a tool is attached to srun, no rank is guarded.
    void yield_to_tool(bool ends_searches);
    void tool_has_left() { tool_is_attached_ = false; }
    /// For good.
    void stop_guarding();

    RankList rank_list() const;

    /// Returns whether it was a timed rank that ran to its end before we saw it run.
    bool task_ended(pid_t task, int fatal_signal);

    /// The ranks whose state has changed since the last call.
    Report take_news();
    /// A notice about every rank. The same is never said of a rank twice.
    void tell_of_all(const std::string& text);
    std::vector<Notice> take_notices() { return std::exchange(notices_, {}); }

private:
    enum class Stop { none, timed, by_user, crashed, continue_pending };

    struct Slot {
        pid_t task = 0;
        Process process;  ///< The task, or the program that was found beneath it.
        RankReport report;
        Stop stop = Stop::timed;
        Clock::time_point stopped_at;
        bool is_news = true;  ///< The starter has yet to get `report`.
        bool is_stop_unconfirmed =
            false;                   ///< The watch has left it, and its SIGSTOP may still be on the way.
        bool is_taken_back = false;  ///< The debugger that it was lent to has gone.
        bool awaits_guard = false;   ///< It runs unguarded, because a debugger has it or may want it.
        bool seemed_to_run = false;  ///< At the last look for an outside continue.

        /// As opposed to one that is kept at its crash, or is already owed a continue.
        bool awaits_its_user() const { return stop == Stop::timed || stop == Stop::by_user; }
        /// What the kernel says now, of a rank that we have stopped.
        ProcessState observed_state() const;
        void set_state(ProcessState state);
    };

    Slot& slot_of(Rank rank);
    void start_watch(Slot& slot);
    void guard(Slot& slot);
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
