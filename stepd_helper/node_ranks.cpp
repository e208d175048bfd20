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
        if (slot.stop != Stop::none) slot.process.signal(has_plan_ ? SIGCONT : SIGKILL);
    }
}

void NodeRanks::follow(const Plan& plan) {
    if (has_plan_ || plan.ranks.size() != slots_.size())
        throw Error("the plan does not fit this node's tasks");
    has_plan_ = true;
    const bool sample_is_old = std::chrono::steady_clock::now() - sampled_ > std::chrono::milliseconds(250);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
        Slot& slot = slots_[i];
        slot.report.rank = plan.ranks[i];
        if (sample_is_old) slot.set_state(state_in_our_stop(slot.process, slot.process.status()));
        if (plan.to_stop.contains(slot.report.rank)) continue;
        slot.stop = Stop::none;
        if (slot.report.state != RankState::exited && slot.process.signal(SIGCONT))
            slot.set_state(RankState::running);
    }
}

void NodeRanks::owe_continue(const RankSet& ranks) {
    for (Slot& slot : slots_) {
        if (slot.stop != Stop::none && ranks.contains(slot.report.rank)) slot.stop = Stop::owed_a_continue;
    }
}

bool NodeRanks::settle_debts() {
    for (Slot& slot : slots_) {
        if (slot.stop != Stop::owed_a_continue) continue;
        const RankState state = state_in_our_stop(slot.process, slot.process.status());
        if (state == RankState::stopped) slot.process.signal(SIGCONT);
        if (state != RankState::traced) slot.stop = Stop::none;
        slot.set_state(state == RankState::stopped ? RankState::running : state);
    }
    return std::ranges::count(slots_, Stop::owed_a_continue, &Slot::stop) > 0;
}

RankSet NodeRanks::timed_ranks() const {
    RankSet ranks;
    for (const Slot& slot : slots_) {
        if (slot.stop == Stop::timed) ranks.insert(slot.report.rank);
    }
    return ranks;
}

bool NodeRanks::any_is_waiting(const RankSet& ranks) const {
    return std::ranges::any_of(slots_, [&](const Slot& slot) {
        return ranks.contains(slot.report.rank) &&
               state_in_our_stop(slot.process, slot.process.status()) == RankState::stopped;
    });
}

bool NodeRanks::notice_outside_continue() {
    const auto is_in_our_stop = [](const Slot& slot) {
        return slot.stop == Stop::timed || slot.stop == Stop::by_user;
    };
    const auto runs = [](const Slot& slot) {
        return state_in_our_stop(slot.process, slot.process.status()) == RankState::running;
    };
    if (std::ranges::none_of(slots_, is_in_our_stop)) return false;
    do {
        next_to_look_at_ = (next_to_look_at_ + 1) % slots_.size();
    } while (!is_in_our_stop(slots_[next_to_look_at_]));
    if (!runs(slots_[next_to_look_at_])) return false;

    bool any_was_timed = false;
    for (Slot& slot : slots_) {
        if (!is_in_our_stop(slot) || !runs(slot)) continue;
        any_was_timed |= std::exchange(slot.stop, Stop::none) == Stop::timed;
        slot.set_state(RankState::running);
    }
    return any_was_timed;
}

void NodeRanks::adopt_stops(const RankSet& ranks) {
    for (Slot& slot : slots_) {
        if (!ranks.contains(slot.report.rank) || slot.report.state == RankState::exited) continue;
        slot.stop = Stop::by_user;
        slot.set_state(RankState::stopped);
    }
}

std::vector<RankReport> NodeRanks::roll() const {
    std::vector<RankReport> roll;
    std::ranges::transform(slots_, std::back_inserter(roll), &Slot::report);
    return roll;
}

void NodeRanks::task_ended(pid_t task, int fatal_signal) {
    for (Slot& slot : slots_) {
        if (slot.process.pid() != task) continue;
        slot.stop = Stop::none;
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
