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

    /// Continues the ranks that we stopped. One that a debugger traces gets no signal, and would fall back
    /// into our stop when that detaches. Returns whether there is none such; if there is, call again later.
    bool try_to_continue();
    /// Whether a rank is in our stop with no debugger on it.
    bool any_is_waiting() const;

    void task_ended(pid_t task, int fatal_signal);

    /// The ranks whose state has changed since the last call.
    Report take_news();

private:
    struct Slot {
        Process process;
        RankReport report;
        bool in_our_stop = true;
        bool is_news = true;

        void set_state(RankState state);
    };

    std::vector<Slot> slots_;
    bool has_plan_ = false;
};

}  // namespace debugger_stop
