#include "stepd_helper/node_ranks.hpp"

#include <algorithm>
#include <csignal>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {
namespace {

/// Where /proc is mounted with hidepid, a setuid task is invisible. Its SIGSTOP holds all the same.
ProcessState state_in_our_stop(const Process& process, const std::optional<ProcessStatus>& status) {
    if (status) return status->rank_state();
    return process.has_exited() ? ProcessState::exited : ProcessState::stopped;
}

}  // namespace

ProcessState NodeRanks::Slot::observed_state() const { return state_in_our_stop(process, process.status()); }

void NodeRanks::Slot::set_state(ProcessState state) {
    if (state == ProcessState::stopped && report.crash) state = ProcessState::crashed;
    has_changed |= std::exchange(report.state, state) != state;
}

NodeRanks::NodeRanks(std::vector<Process> tasks, int signal_on_failure)
    : signal_on_failure_(signal_on_failure) {
    for (Process& task : tasks) {
        const ProcessState state = state_in_our_stop(task, task.await_stop());
        RankReport report{.pid = task.pid(), .state = state, .executable = task.executable()};
        slots_.push_back({report.pid, std::move(task), std::move(report)});
    }
}

NodeRanks::~NodeRanks() {
    for (const Slot& slot : slots_) {
        if (needs_sigcont(slot.phase)) slot.process.signal(has_plan_ ? SIGCONT : signal_on_failure_);
    }
}

void NodeRanks::follow(const Plan& plan, EventLoop& loop, InspectionClient& scanner, Watcher::Events events) {
    if (has_plan_ || plan.ranks.size() != slots_.size())
        throw Error("the plan does not fit this node's tasks");
    has_plan_ = true;
    to_stop_ = plan.to_stop;
    guards_ = plan.reports_crashes;
    // Under Yama nothing but a trace lets us look into what a wrapper starts.
    guards_wrappers_ = plan.hang && yama_scope() == 1;
    const bool seeks = !plan.program.empty() || !plan.function.empty();
    if (seeks || guards_ || plan.hang) {
        events.on_identified = [this](Rank rank, pid_t pid) {
            Slot& slot = slot_of(rank);
            slot.process = Process(pid);
            slot.report.pid = pid;
            slot.report.executable = slot.process.executable();
            slot.has_changed = true;
        };
        events.on_ended = [this](Rank rank, Watcher::Outcome outcome) { end_watch(slot_of(rank), outcome); };
        events.on_free = [this](Rank rank) { slot_of(rank).apply(RankEvent::watch_released); };
        events.on_notice = std::bind_front(&NodeRanks::tell, this);
        if (!guards_) events.on_failure = nullptr;
        watcher_.emplace(loop, scanner, plan.program, plan.function, std::move(events));
    }
    const bool sample_is_old = Clock::now() - sampled_ > std::chrono::milliseconds(250);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
        Slot& slot = slots_[i];
        slot.report.rank = plan.ranks[i];
        if (sample_is_old) slot.set_state(slot.observed_state());
        if (const std::string cause = plan.hang ? slot.process.why_unreadable() : ""; !cause.empty())
            tell(slot.report.rank, "a hang will not be reported, because " + cause);
        const bool is_chosen = to_stop_.contains(slot.report.rank);
        if (seeks && (is_chosen || !plan.program.empty()) && slot.report.state != ProcessState::exited)
            start_watch(slot);
        if (is_chosen || slot.report.is_awaited) continue;
        guard(slot);
        if (slot.report.state != ProcessState::exited && slot.process.signal(SIGCONT))
            slot.set_state(ProcessState::running);
    }
}

NodeRanks::Slot& NodeRanks::slot_of(Rank rank) {
    return *std::ranges::find(slots_, rank, [](const Slot& slot) { return slot.report.rank; });
}

void NodeRanks::start_watch(Slot& slot) {
    const Rank rank = slot.report.rank;
    if (!watcher_->search(rank, Process(slot.task), to_stop_.contains(rank)))
        return tell(rank, "it cannot be watched beyond exec, because " + slot.process.why_untraceable());
    slot.report.is_awaited = true;
    slot.apply(RankEvent::runs);
    slot.set_state(ProcessState::running);
}

void NodeRanks::guard(Slot& slot) {
    const bool wants_guard = guards_ || (guards_wrappers_ && is_wrapper(slot.report.executable));
    slot.apply(RankEvent::runs);
    if (!wants_guard || slot.process.has_exited()) return;
    if (!tool_is_attached_ && watcher_->guard(slot.report.rank, slot.process.pid())) return;
    if (tool_is_attached_ || slot.process.tracer() != 0) return slot.apply(RankEvent::runs_unwatched);
    if (guards_ && !slot.process.has_exited())
        tell(slot.report.rank, "a crash will not be reported, because " + slot.process.why_unreadable());
}

void NodeRanks::yield_to_tool(bool ends_searches) {
    tool_is_attached_ = true;
    if (watcher_) watcher_->release_all(ends_searches);
}

void NodeRanks::stop_guarding() {
    guards_ = guards_wrappers_ = false;
    if (watcher_) watcher_->release_all(false);
}

void NodeRanks::tell(Rank rank, const std::string& text) {
    constexpr std::size_t most_texts = 20;
    if ((told_.size() == most_texts && !told_.contains(text)) || told_[text].contains(rank)) return;
    told_[text].insert(rank);
    notices_.push_back({rank, text});
}

void NodeRanks::tell_of_all(const std::string& text) {
    for (const Slot& slot : slots_) tell(slot.report.rank, text);
}

bool NodeRanks::keep_crashed(Rank rank, const CrashSite& site) {
    auto& crash = slot_of(rank).report.crash;
    if (crash) return false;
    crash = site;
    if (!watcher_->keep(site.thread)) crash.reset();
    return crash.has_value();
}

RankSet NodeRanks::crashed_ranks() const {
    RankSet ranks;
    for (const Slot& slot : slots_) {
        if (slot.phase == RankPhase::kept_at_crash) ranks.insert(slot.report.rank);
    }
    return ranks;
}

void NodeRanks::end_watch(Slot& slot, Watcher::Outcome outcome) {
    if (slot.report.state == ProcessState::exited) return;
    const bool was_given_up = outcome != Watcher::Outcome::arrived;
    if (std::exchange(slot.report.is_awaited, false) && was_given_up && !slot.report.crash)
        tell(slot.report.rank, "a debugger has taken over, so the watch has ended");
    slot.has_changed = true;
    slot.report.was_given_up = was_given_up;
    if (outcome == Watcher::Outcome::released || (!was_given_up && !to_stop_.contains(slot.report.rank)))
        return slot.apply(RankEvent::watch_released);
    slot.apply(slot.report.crash ? RankEvent::crash_kept : RankEvent::watch_stopped);
    slot.stopped_at = Clock::now();
    slot.is_stop_unconfirmed = true;
}

std::optional<Rank> NodeRanks::hand_over(pid_t process) {
    const auto rank = watcher_ ? watcher_->hand_over(process) : std::nullopt;
    if (rank) slot_of(*rank).apply(RankEvent::debugger_wants_it);
    return rank;
}

void NodeRanks::debugger_has_gone(Rank rank) { slot_of(rank).apply(RankEvent::debugger_gone); }

void NodeRanks::request_continue(const RankSet& ranks, ContinueScope scope) {
    const RankEvent event = scope == ContinueScope::also_crashes ? RankEvent::crash_continue_requested
                                                                 : RankEvent::continue_requested;
    for (Slot& slot : slots_) {
        if (ranks.contains(slot.report.rank)) slot.apply(event);
    }
}

bool NodeRanks::continue_pending() {
    bool any_waits = false;
    for (Slot& slot : slots_) {
        if (awaits_guard(slot)) guard(slot);
        if (slot.phase == RankPhase::continue_pending) try_to_continue(slot);
        any_waits |= slot.phase == RankPhase::continue_pending || awaits_guard(slot);
    }
    return any_waits;
}

void NodeRanks::try_to_continue(Slot& slot) {
    // A rank that we watch is traced, but by no debugger.
    const ProcessState state =
        watcher_ && watcher_->is_tracing(slot.process.pid()) ? ProcessState::stopped : slot.observed_state();
    if (state == ProcessState::traced) return slot.set_state(state);

    if (const auto crash = std::exchange(slot.report.crash, {})) {
        if (crash->signal != 0) slot.process.signal(crash->signal);
        slot.apply(RankEvent::runs);
    } else {
        guard(slot);
    }
    // One that a debugger has just left may not have fallen back into its stop yet.
    const bool was_just_left = state == ProcessState::running && slot.report.state == ProcessState::traced;
    if (state == ProcessState::stopped || was_just_left) slot.process.signal(SIGCONT);
    slot.set_state(state == ProcessState::stopped ? ProcessState::running : state);
}

std::optional<NodeRanks::Clock::time_point> NodeRanks::earliest_timed_stop() const {
    std::optional<Clock::time_point> earliest;
    for (const Slot& slot : slots_) {
        if (slot.phase == RankPhase::stopped)
            earliest = std::min(slot.stopped_at, earliest.value_or(slot.stopped_at));
    }
    return earliest;
}

RankSet NodeRanks::timed_ranks(Clock::time_point stopped_by) const {
    RankSet ranks;
    for (const Slot& slot : slots_) {
        if (slot.phase == RankPhase::stopped && slot.stopped_at <= stopped_by) ranks.insert(slot.report.rank);
    }
    return ranks;
}

bool NodeRanks::any_is_waiting(const RankSet& ranks) const {
    return std::ranges::any_of(slots_, [&](const Slot& slot) {
        return ranks.contains(slot.report.rank) && slot.observed_state() == ProcessState::stopped;
    });
}

void NodeRanks::signal_stopped_workers() const {
    for (const Slot& slot : slots_) {
        if (slot.awaits_its_user() && slot.process.pid() != slot.task &&
            slot.process.state() == ProcessState::stopped)
            slot.process.signal(SIGCONT);
    }
}

bool NodeRanks::notice_outside_continue() {
    const auto runs = [](const Slot& slot) { return slot.observed_state() == ProcessState::running; };
    if (std::ranges::none_of(slots_, &Slot::awaits_its_user)) return false;
    do {
        next_to_look_at_ = (next_to_look_at_ + 1) % slots_.size();
    } while (!slots_[next_to_look_at_].awaits_its_user());
    if (!runs(slots_[next_to_look_at_]) && std::ranges::none_of(slots_, &Slot::seemed_to_run)) return false;

    bool any_was_timed = false;
    for (Slot& slot : slots_) {
        // It takes two looks, because a rank also seems to run just after a debugger has left it.
        const bool ran_before = std::exchange(slot.seemed_to_run, slot.awaits_its_user() && runs(slot));
        if (!ran_before || !slot.seemed_to_run) continue;
        any_was_timed |= slot.phase == RankPhase::stopped;
        guard(slot);
        slot.set_state(ProcessState::running);
    }
    return any_was_timed;
}

void NodeRanks::adopt_stops(const RankSet& ranks) {
    for (Slot& slot : slots_) {
        if (!ranks.contains(slot.report.rank) || slot.report.state == ProcessState::exited) continue;
        slot.apply(RankEvent::user_stopped);
        slot.set_state(ProcessState::stopped);
    }
}

RankList NodeRanks::rank_list() const {
    RankList rank_list{{}, getpid(), watcher_ ? watcher_->stopped_processes() : std::vector<pid_t>()};
    std::ranges::transform(slots_, std::back_inserter(rank_list.ranks), &Slot::report);
    return rank_list;
}

bool NodeRanks::task_ended(pid_t task, int fatal_signal) {
    bool was_continued = false;
    for (Slot& slot : slots_) {
        if (slot.task != task) continue;
        was_continued = slot.phase == RankPhase::stopped && slot.report.state == ProcessState::stopped &&
                        fatal_signal == 0;
        slot.apply(RankEvent::task_ended);
        slot.has_changed = true;
        slot.report.state = ProcessState::exited;
        slot.report.fatal_signal = fatal_signal;
    }
    return was_continued;
}

Report NodeRanks::take_changes() {
    Report changes{.function_was_found = watcher_ && watcher_->function_was_found()};
    for (Slot& slot : slots_) {
        if (std::exchange(slot.is_stop_unconfirmed, false))
            slot.set_state(slot.process.await_stop_after_detach());
        if (std::exchange(slot.has_changed, false)) changes.ranks.push_back(slot.report);
    }
    return changes;
}

}  // namespace debugger_stop
