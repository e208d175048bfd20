#include "stepd_helper/node_ranks.hpp"

#include <algorithm>
#include <csignal>

#include "debugger_stop/error.hpp"

namespace debugger_stop {
namespace {

/// Where /proc is mounted with hidepid, a setuid task is invisible. Its SIGSTOP holds all the same.
RankState state_in_our_stop(const Process& process, const std::optional<ProcessStatus>& status) {
    if (status) return status->rank_state();
    return process.has_exited() ? RankState::exited : RankState::stopped;
}

}  // namespace

void NodeRanks::Slot::set_state(RankState state) { is_news |= std::exchange(report.state, state) != state; }

NodeRanks::NodeRanks(std::vector<Process> tasks) {
    for (Process& task : tasks) {
        const RankState state = state_in_our_stop(task, task.await_stop());
        RankReport report{.pid = task.pid(), .state = state, .executable = task.executable()};
        slots_.push_back({std::move(task), std::move(report)});
    }
}

NodeRanks::~NodeRanks() {
    for (const Slot& slot : slots_) {
        if (slot.in_our_stop) slot.process.signal(has_plan_ ? SIGCONT : SIGKILL);
    }
}

void NodeRanks::follow(const Plan& plan) {
    if (has_plan_ || plan.ranks.size() != slots_.size())
        throw Error("the plan does not fit this node's tasks");
    has_plan_ = true;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
        Slot& slot = slots_[i];
        slot.report.rank = plan.ranks[i];
        if (plan.to_stop.contains(slot.report.rank)) continue;
        slot.in_our_stop = false;
        if (slot.report.state != RankState::exited && slot.process.signal(SIGCONT))
            slot.set_state(RankState::running);
    }
}

bool NodeRanks::try_to_continue() {
    for (Slot& slot : slots_) {
        if (!slot.in_our_stop) continue;
        const RankState state = state_in_our_stop(slot.process, slot.process.status());
        if (state == RankState::stopped) slot.process.signal(SIGCONT);
        slot.in_our_stop = state == RankState::traced;
        slot.set_state(state == RankState::stopped ? RankState::running : state);
    }
    return std::ranges::none_of(slots_, &Slot::in_our_stop);
}

bool NodeRanks::any_is_waiting() const {
    return std::ranges::any_of(slots_, [](const Slot& slot) {
        return slot.in_our_stop &&
               state_in_our_stop(slot.process, slot.process.status()) == RankState::stopped;
    });
}

void NodeRanks::task_ended(pid_t task, int fatal_signal) {
    for (Slot& slot : slots_) {
        if (slot.process.pid() != task) continue;
        slot.in_our_stop = false;
        slot.is_news = true;
        slot.report.state = RankState::exited;
        slot.report.fatal_signal = fatal_signal;
    }
}

Report NodeRanks::take_news() {
    Report news;
    for (Slot& slot : slots_) {
        if (std::exchange(slot.is_news, false)) news.ranks.push_back(slot.report);
    }
    return news;
}

}  // namespace debugger_stop
