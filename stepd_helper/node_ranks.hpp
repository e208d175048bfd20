#pragma once

#include <vector>

#include "debugger_stop/process.hpp"
#include "debugger_stop/starter_protocol.hpp"

namespace debugger_stop {

/// The step's ranks on this node, and the stops that we still have to undo.
class NodeRanks {
public:
    /// Takes tasks that are stopped at exec.
    explicit NodeRanks(std::vector<Process> tasks);
    NodeRanks(const NodeRanks&) = delete;
    /// Kills the tasks if there never was a plan: they must neither run unstopped nor stay stopped.
    ~NodeRanks();

    /// Continues the ranks that were not chosen, and confirms that the others have stopped.
    void follow(const Plan& plan);
    bool has_plan() const { return has_plan_; }

    /// Those of these ranks that are in our stop are to be continued.
    void owe_continue(const RankSet& ranks);
    /// Continues the ranks that are owed it. One that a debugger traces gets no signal, and will fall back
    /// into our stop when that detaches. Returns whether there is any such.
    bool settle_debts();
    /// The ranks that the timeout is for: not those that their user has stopped on purpose.
    RankSet timed_ranks() const;
    /// Whether one of these ranks is in our stop with no debugger on it.
    bool any_is_waiting(const RankSet& ranks) const;
    /// Looks at one rank in our stop, taking them in turn, and at all if that one runs. Returns whether a
    /// timed rank did.
    bool notice_outside_continue();
    void adopt_stops(const RankSet& ranks);

    std::vector<RankReport> roll() const;

    void task_ended(pid_t task, int fatal_signal);

    /// The ranks whose state has changed since the last call.
    Report take_news();

private:
    enum class Stop { none, timed, by_user, owed_a_continue };

    struct Slot {
        Process process;
        RankReport report;
        Stop stop = Stop::timed;
        bool is_news = true;

        void set_state(RankState state);
    };

    std::vector<Slot> slots_;
    std::chrono::steady_clock::time_point sampled_ = std::chrono::steady_clock::now();
    std::size_t next_to_look_at_ = 0;
    bool has_plan_ = false;
};

}  // namespace debugger_stop
