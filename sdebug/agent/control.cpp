#include "sdebug/agent/control.hpp"

#include <csignal>
#include <deque>

#include "sdebug/agent/debug_gate.hpp"

namespace debugger_stop {
namespace {

/// Works out which processes need a signal, to stop or continue some ranks.
class Signals {
public:
    Signals(NodeStep& step, bool is_stop, ContinueScope scope)
        : step_(step), is_stop_(is_stop), scope_(scope), gates_(step) {}

    void add(const SelectedProcess& selected) {
        const Rank rank = selected.member.rank;
        if (selected.is_rank_itself) whole_ranks.insert(rank);
        if (!selected.crash) {
            if (needs_signal(rank, selected.process, selected.status, selected.is_in_helpers_stop))
                to_signal.emplace_back(rank, &selected.process);
            // Stopping a wrapper alone would leave its program running.
            for (const pid_t pid : descendants_of(selected.process.pid())) {
                const Process& process = descendants_.emplace_back(pid);
                if (needs_signal(rank, process, process.status(), false))
                    to_signal.emplace_back(rank, &process);
            }
        } else if (!is_stop_ && scope_ == ContinueScope::also_crashes) {
            // The helper continues it, with its fatal signal.
            (step_.state_of(selected.process) == ProcessState::traced ? change.traced : change.changed)
                .insert(rank);
        }
    }

    StateChange change;
    RankSet whole_ranks;
    std::vector<std::pair<Rank, const Process*>> to_signal;

private:
    /// Also records the changes that happen without a signal of ours.
    bool needs_signal(Rank rank, const Process& process, const std::optional<ProcessStatus>& status,
                      bool is_in_helpers_stop) {
        const ProcessState state = step_.state_of(process, status);
        if (state == ProcessState::traced) {
            change.traced.insert(rank);
            return false;
        }
        if (is_stop_) return state == ProcessState::running;
        const bool helper_continues_it = state == ProcessState::stopped && is_in_helpers_stop;
        if (helper_continues_it || (status && gates_.open(process.pid(), *status)))
            change.changed.insert(rank);
        return state == ProcessState::stopped && !helper_continues_it;
    }

    NodeStep& step_;
    bool is_stop_;
    ContinueScope scope_;
    DebugGates gates_;
    std::deque<Process> descendants_;
};

}  // namespace

Listing list_ranks(NodeStep& step) {
    Listing listing;
    for (const SelectedProcess& selected : step.processes()) {
        std::string executable = selected.process.executable();
        if (executable.empty()) executable = selected.known_executable;
        const ProcessState state = step.state_of(selected.process, selected.status);
        listing.processes.push_back(
            {selected.member, selected.process.pid(),
             selected.crash && state != ProcessState::traced && state != ProcessState::exited
                 ? ProcessState::crashed
                 : state,
             std::move(executable)});
    }
    return listing;
}

StateChange set_state(NodeStep& step, const SetState& question) {
    const bool is_stop = question.wanted == ProcessState::stopped;
    // Everything is looked at before anything is signalled: ranks that run again would crowd us off the node.
    Signals signals(step, is_stop, question.scope);
    for (const SelectedProcess& selected : step.processes()) signals.add(selected);
    StateChange& change = signals.change;

    // The helper continues the ranks that it stopped, because it may have to watch them from their first
    // instruction.
    if (!is_stop) step.tell_helper(RanksContinued{signals.whole_ranks, question.scope, step.launch()});
    for (const auto& [rank, process] : signals.to_signal) {
        if (process->signal(is_stop ? SIGSTOP : SIGCONT) || errno != EPERM) {
            change.changed.insert(rank);
        } else {
            step.add_gap(rank, "one of its processes belongs to another user");
        }
    }
    if (is_stop) {
        for (const auto& [rank, process] : signals.to_signal) process->await_stop();
        step.tell_helper(
            RanksStopped{signals.whole_ranks.common(change.changed).without(change.traced), step.launch()});
    }
    return change;
}

}  // namespace debugger_stop
