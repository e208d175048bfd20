#include "stepd_helper/local_launch.hpp"

#include <algorithm>

#include "debugger_stop/base/overloaded.hpp"

namespace debugger_stop {

using namespace std::chrono_literals;

LocalLaunch::LocalLaunch(EventLoop& loop, const Plan& plan, NodeRanks& ranks, Watcher* watcher,
                         InspectionClient& inspector, Events events)
    : ranks_(ranks),
      inspector_(inspector),
      events_(std::move(events)),
      crashes_(loop, plan, ranks, inspector, events_.send, events_.on_change),
      timeout_(loop),
      debugger_poll_(loop),
      recorder_check_(loop),
      kill_timer_(loop) {
    ranks_.follow(plan, watcher);
    if (plan.records_mpi) check_recorder_after(500ms);
    if (!plan.hang) return;
    const auto is_excused = [this, are_ranks = plan.launchers != Launchers::are_all] {
        return !crashes_.failing_ranks().empty() ||
               (ranks_.has_launcher() && (!are_ranks || events_.has_launched_ranks()));
    };
    hangs_.emplace(
        loop, *plan.hang, ranks_, inspector_,
        HangDetector::Events{[this](bool is_hung) { events_.send(HangState{is_hung}); }, is_excused});
}

void LocalLaunch::obey(const RankOrder& order) {
    std::visit(Overloaded{
                   [&](const Published& published) {
                       time_allowed_ = published.timeout;
                       published_at_ = NodeRanks::Clock::now();
                   },
                   [&](const SendStacks&) {
                       if (ranks_.watcher() != nullptr) send_stacks();
                   },
                   [&](const SendNames& request) {
                       if (ranks_.watcher() != nullptr) send_names(request);
                   },
                   [&](const CrashReported& reported) { crashes_.release_reported(reported.wants_more); },
                   [&](const EndRanks&) { end_ranks(); },
                   [&](const Continue& all) {
                       ranks_.request_continue(RankSet::all().without(all.except),
                                               ContinueScope::requested_stops);
                   },
               },
               order);
}

RankList LocalLaunch::rank_list() const {
    RankList list = ranks_.rank_list();
    crashes_.mark_held(list.ranks);
    return list;
}

void LocalLaunch::end_ranks() {
    end_reports();
    const auto doomed = std::make_shared<std::vector<Process>>(ranks_.all_processes());
    for (const Process& process : *doomed) process.signal(SIGTERM);
    kill_timer_.after(5s, [doomed] {
        for (const Process& process : *doomed) process.signal(SIGKILL);
    });
}

void LocalLaunch::end_reports() {
    if (hangs_) hangs_->stop();
    recorder_check_.cancel();
    ranks_.stop_guarding();
    crashes_.disable();
}

/// A rank may load its MPI late, and the recorder may give up at any time.
void LocalLaunch::check_recorder_after(Duration pause) {
    recorder_check_.after(pause, [this, pause] {
        if (ranks_.all_have_exited() || ranks_.has_launcher()) return;
        inspector_.ask(CheckRecorder{ranks_.rank_list()}, 20s, [this, pause](const InspectionAnswer& answer) {
            if (const auto* problems = std::get_if<RecorderProblems>(&answer);
                problems != nullptr && !ranks_.has_launcher()) {
                for (const Notice& notice : problems->notices) ranks_.handle_notice(notice.rank, notice.text);
            }
            check_recorder_after(std::min<Duration>(2 * pause, 5min));
            events_.on_change();
        });
    });
}

void LocalLaunch::send_stacks() {
    RankList rank_list = ranks_.rank_list();
    std::erase_if(rank_list.ranks, [](const RankReport& rank) { return rank.state == ProcessState::exited; });
    const RankSet failing = crashes_.failing_ranks();
    RankSet chosen;
    for (const RankReport& rank : rank_list.ranks) chosen.insert(rank.rank);
    chosen = chosen.without(failing);
    inspector_.ask(CollectStacks{std::move(rank_list), failing}, stacks_timeout,
                   [this, chosen](const InspectionAnswer& answer) {
                       if (const auto* stacks = std::get_if<NodeStacks>(&answer))
                           return events_.send(*stacks);
                       NodeStacks none;
                       none.gaps.emplace_back(chosen, std::get<InspectionFailure>(answer).reason);
                       events_.send(std::move(none));
                   });
}

void LocalLaunch::send_names(const SendNames& request) {
    // The agent may still be reading a crash's variables.
    inspector_.ask(
        NameFiles{request.files, ranks_.rank_list()}, naming_timeout + 4s,
        [this, files = request.files](const InspectionAnswer& answer) {
            if (const auto* names = std::get_if<CodeNames>(&answer)) return events_.send(*names);
            CodeNames failures;
            for (const FileAddresses& file : files)
                failures.files.push_back(
                    {file.path, file.identity, {}, false, std::get<InspectionFailure>(answer).reason});
            events_.send(failures);
        });
}

void LocalLaunch::task_ended(pid_t task, int fatal_signal) {
    if (ranks_.task_ended(task, fatal_signal) && ranks_.timed_ranks().empty())
        events_.send(ContinuedFromOutside{});
}

void LocalLaunch::look_for_outside_continue(bool slurm_has_sent_sigcont) {
    if (!published_at_) return;
    // With proctrack/cgroup it signals only its own children, and so not what a wrapper has started.
    if (slurm_has_sent_sigcont) ranks_.signal_stopped_workers();
    if (ranks_.notice_outside_continue() && ranks_.timed_ranks().empty())
        events_.send(ContinuedFromOutside{});
}

/// A rank's time runs from its stop, or from the table's publication if that is later.
void LocalLaunch::start_timeout() {
    const auto earliest = time_allowed_ && !timeout_.is_set() ? ranks_.earliest_timed_stop() : std::nullopt;
    if (!earliest) return;
    const auto left = std::max(*earliest, published_at_.value()) + *time_allowed_ - NodeRanks::Clock::now();
    timeout_.after(std::chrono::ceil<Duration>(left), [this] { time_out(); });
}

void LocalLaunch::time_out() {
    const RankSet timed = ranks_.timed_ranks(NodeRanks::Clock::now() - time_allowed_.value());
    if (ranks_.any_is_waiting(timed)) events_.send(TimedOut{});
    ranks_.request_continue(timed, ContinueScope::requested_stops);
    events_.on_change();
}

void LocalLaunch::update() {
    // The kernel tells nobody but the tracer when a trace ends.
    if (ranks_.continue_pending() && !debugger_poll_.is_set()) debugger_poll_.after(200ms, events_.on_change);
    start_timeout();
    for (Notice& notice : ranks_.take_notices()) events_.send(std::move(notice));
    Report changes = ranks_.take_changes();
    if (std::exchange(stop_was_found_, changes.stop_was_found) == changes.stop_was_found &&
        changes.ranks.empty())
        return;
    if (ranks_.all_have_exited()) crashes_.report_children();
    events_.send(std::move(changes));
}

}  // namespace debugger_stop
