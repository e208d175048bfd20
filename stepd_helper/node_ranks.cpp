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

/// Whether the task's own program is not the one that the user means.
bool starts_the_rank(const RankReport& task, const Plan& plan) {
    return plan.launchers == Launchers::are_followed &&
           (is_container_starter(task.executable) || launcher_run_by(task.pid));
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

bool NodeRanks::needs_watcher(const Plan& plan) const {
    return !plan.program.empty() || !plan.stop_at.empty() || plan.has_reports() || plan.records_mpi ||
           plan.launchers == Launchers::are_all ||
           std::ranges::any_of(slots_, [&](const Slot& slot) { return starts_the_rank(slot.report, plan); });
}

void NodeRanks::follow(const Plan& plan, Watcher* watcher) {
    if (has_plan_ || (launch_.empty() && plan.ranks.size() != slots_.size()))
        throw Error("the plan does not fit this node's tasks");
    has_plan_ = true;
    watcher_ = watcher;
    to_stop_ = launch_.empty() ? plan.to_stop : plan.launched_to_stop;
    all_are_launchers_ = launch_.empty() && plan.launchers == Launchers::are_all;
    guards_ = plan.reports_crashes;
    // A wrapper may start a launcher. Under Yama, also nothing but a trace lets us look into what it starts.
    guards_wrappers_ = plan.hang.has_value();

    const bool sample_is_old = Clock::now() - sampled_ > std::chrono::milliseconds(250);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
        slots_[i].report.rank = plan.ranks[i];
        if (sample_is_old) slots_[i].set_state(slots_[i].observed_state());
        start_task(slots_[i], plan);
    }
}

void NodeRanks::start_task(Slot& slot, const Plan& plan) {
    slot.report.is_launcher = all_are_launchers_;
    if (const std::string cause = plan.hang && !all_are_launchers_ ? slot.process.why_unreadable() : "";
        !cause.empty())
        tell(slot.report.rank, "a hang will not be reported, because " + cause);
    const bool is_chosen = to_stop_.contains(slot.report.rank);
    const bool is_sought =
        watcher_ != nullptr && !all_are_launchers_ &&
        (!plan.program.empty() || (is_chosen && !plan.stop_at.empty()) || starts_the_rank(slot.report, plan));
    if (is_sought && slot.report.state != ProcessState::exited) start_watch(slot);
    if (is_chosen || slot.phase != RankPhase::stopped) return;
    guard(slot);
    // A coordinator's script or mpirun was never stopped, and mpirun would pass the signal on.
    const bool was_never_stopped = all_are_launchers_ && slot.report.state == ProcessState::running;
    if (!was_never_stopped && slot.report.state != ProcessState::exited && slot.process.signal(SIGCONT))
        slot.set_state(ProcessState::running);
}

std::optional<Watcher::Aim> NodeRanks::add_launched(Rank rank, pid_t process, EventLoop& loop,
                                                    Callback on_exit) {
    auto slot = std::ranges::find(slots_, rank, [](const Slot& known) { return known.report.rank; });
    if (slot != slots_.end() && !slot->launched->process.has_exited()) {
        tell(rank, fmt::format("process {} claims this number too, and is left alone", process));
        return std::nullopt;
    }
    // torchrun starts its ranks again after a failure.
    if (slot != slots_.end()) slots_.erase(slot);
    Slot& added = slots_.emplace_back(
        Slot{process,
             Process(process),
             {.rank = rank, .pid = process, .executable = executable_of(process), .is_awaited = true},
             RankPhase::running});
    added.launched = std::make_unique<LaunchedProcess>(LaunchedProcess{Process(process)});
    if (added.launched->process.has_exited()) {
        task_ended(process, 0);
        return aim_for(rank);
    }
    added.launched->exit.emplace(loop, added.launched->process.pidfd(),
                                 [this, rank, process, on_exit = std::move(on_exit)] {
                                     slot_of(rank).launched->exit.reset();
                                     task_ended(process, 0);
                                     on_exit();
                                 });
    return aim_for(rank);
}

void NodeRanks::adopt(Rank rank, pid_t process, EventLoop& loop, Callback on_exit) {
    if (!add_launched(rank, process, loop, std::move(on_exit))) return;
    slots_.back().report.is_awaited = false;
    guard(slots_.back());
}

NodeRanks::Slot& NodeRanks::slot_of(Rank rank) {
    return *std::ranges::find(slots_, rank, [](const Slot& slot) { return slot.report.rank; });
}

Watcher::Aim NodeRanks::aim_for(Rank rank) const {
    if (to_stop_.contains(rank)) return Watcher::Aim::stop;
    return guards_ && !tool_is_attached_ ? Watcher::Aim::guard : Watcher::Aim::release;
}

void NodeRanks::start_watch(Slot& slot) {
    const Rank rank = slot.report.rank;
    slot.report.is_awaited = true;  // First, because the search may be over before it returns.
    if (!watcher_->search(key_of(slot), Process(slot.task), aim_for(rank))) {
        slot.report.is_awaited = false;
        return tell(rank, "it cannot be watched beyond exec, because " + slot.process.why_untraceable());
    }
    slot.apply(RankEvent::runs);
    slot.set_state(ProcessState::running);
}

void NodeRanks::guard(Slot& slot) {
    const bool is_launcher = slot.report.is_launcher;
    const bool wants_guard =
        is_launcher || guards_ || (guards_wrappers_ && is_wrapper(slot.report.executable));
    slot.apply(RankEvent::runs);
    if (!wants_guard || slot.process.has_exited()) return;
    if (!tool_is_attached_ && (is_launcher ? watcher_->follow(key_of(slot), slot.task)
                                           : watcher_->guard(key_of(slot), slot.process.pid())))
        return;
    if (tool_is_attached_ || slot.process.tracer() != 0) return slot.apply(RankEvent::runs_unwatched);
    if ((guards_ || is_launcher) && !slot.process.has_exited()) {
        tell(slot.report.rank,
             fmt::format("{}, because {}",
                         is_launcher ? "a launcher's ranks cannot be found" : "a crash will not be reported",
                         slot.process.why_unreadable()));
    }
}

void NodeRanks::handle_identified(Rank rank, pid_t process) {
    Slot& slot = slot_of(rank);
    slot.process = Process(process);
    slot.report.pid = process;
    slot.report.executable = slot.process.executable();
    slot.has_changed = true;
}

void NodeRanks::handle_launcher(Rank rank) {
    Slot& slot = slot_of(rank);
    slot.report.is_launcher = true;
    slot.report.is_awaited = false;
    slot.has_changed = true;
}

/// Whatever a launcher or a batch script starts besides ranks is not watched anyway.
void NodeRanks::handle_notice(Rank rank, const std::string& text) {
    if (!slot_of(rank).report.is_launcher) tell(rank, text);
}

bool NodeRanks::has_launcher() const {
    return std::ranges::any_of(slots_, [](const Slot& slot) { return slot.report.is_launcher; });
}

bool NodeRanks::all_have_exited() const {
    return std::ranges::all_of(slots_, [](const Slot& slot) { return slot.phase == RankPhase::exited; });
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

void NodeRanks::handle_watch_ended(Rank rank, Watcher::Outcome outcome) {
    Slot& slot = slot_of(rank);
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
    const ProcessState state = watcher_ != nullptr && watcher_->is_tracing(slot.process.pid())
                                   ? ProcessState::stopped
                                   : slot.observed_state();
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
        if (slot.awaits_its_user() && (slot.launched || slot.process.pid() != slot.task) &&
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

void NodeRanks::disown_users_stops() {
    for (Slot& slot : slots_) {
        if (slot.phase == RankPhase::stopped_by_user) slot.apply(RankEvent::runs);
    }
}

RankList NodeRanks::rank_list() const {
    RankList rank_list{
        {}, getpid(), watcher_ != nullptr ? watcher_->stopped_processes() : std::vector<pid_t>()};
    std::ranges::transform(slots_, std::back_inserter(rank_list.ranks), &Slot::report);
    return rank_list;
}

std::vector<Process> NodeRanks::all_processes() const {
    std::vector<Process> all;
    for (const Slot& slot : slots_) {
        if (slot.phase == RankPhase::exited) continue;
        for (const pid_t member : family_of(slot.task)) all.emplace_back(member);
    }
    return all;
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
    Report changes{.stop_was_found = watcher_ != nullptr && watcher_->stop_was_found()};
    for (Slot& slot : slots_) {
        if (std::exchange(slot.is_stop_unconfirmed, false))
            slot.set_state(slot.process.await_stop_after_detach());
        if (std::exchange(slot.has_changed, false)) changes.ranks.push_back(slot.report);
    }
    return changes;
}

}  // namespace debugger_stop
