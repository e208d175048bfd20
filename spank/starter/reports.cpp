#include "spank/starter/reports.hpp"

#include <algorithm>
#include <utility>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

constexpr unsigned most_crash_reports = 3;

/// When the job's limit or the step's own runs out. Nothing while the job is suspended, or Slurm cannot be
/// asked.
std::optional<std::time_t> end_of(StepId id) try {
    const slurm::Job job = slurm::load_job(id.job);
    if (job.state != slurm::Job::State::running) return std::nullopt;
    std::time_t end = job.end_time;
    for (const slurm::Step& step : slurm::load_steps(id.job)) {
        if (step.id == id) end = std::min(end, step.end_time.value_or(end));
    }
    return end;
} catch (const Error&) {
    return std::nullopt;
}

bool was_lately_suspended(StepId id, Duration lately) try {
    const slurm::Job job = slurm::load_job(id.job);
    return job.state == slurm::Job::State::suspended ||
           std::chrono::seconds(std::time(nullptr) - job.last_suspended_or_resumed) <= lately + 1s;
} catch (const Error&) {
    return false;
}

bool is_plain_kill(const Crash& crash) { return crash.kill && !crash.kill->is_by_oom_killer; }

bool is_ending(StepId id) try {
    return slurm::load_job(id.job).state != slurm::Job::State::running;
} catch (const Error&) {
    return false;
}

std::string how_to_debug(const std::string& step, std::optional<Duration> timeout) {
    return fmt::format("kept alive{0}: debug with sdebug gdb {1}, or let it die with sdebug continue {1}",
                       timeout ? " for " + format_duration(*timeout) : "", step);
}

}  // namespace

Reports::Reports(EventLoop& loop, const Settings& settings, const ProcessTable& table, Broadcast broadcast,
                 Send send)
    : settings_(settings),
      table_(table),
      broadcast_(std::move(broadcast)),
      send_(std::move(send)),
      gathering_deadline_(loop),
      crash_settling_(loop),
      child_settling_(loop),
      hang_recheck_(loop),

      limit_check_(loop),
      why_(loop),
      why_deadline_(loop),
      saver_(loop, settings, table),
      hang_action_(
          loop, settings, table,
          [this] { return !present_.empty() && hung_.size() == present_.size() && !saver_.is_busy(); },
          [this] {
              quiet_until_ = std::chrono::steady_clock::now() + quiet_time_after_a_crash;
              broadcast_(EndRanks{});
          }) {}

void Reports::start() {
    started_ = std::time(nullptr);
    if (settings_.has_reports()) saver_.check_options();
    if (settings_.hang) limit_check_.after(1s, [this] { check_time_limit(); });
}

void Reports::leave(HelperId helper) {
    // A helper that goes while it holds a killed rank has been killed with that, as when Slurm cancels the
    // step.
    if (with_killed_rank_.erase(helper) > 0) drop_plain_kills();
    present_.erase(helper);
    hung_.erase(helper);
    naming_.lose(helper, "its node's helper has gone");
    if (gathering_) gathering_->awaited.erase(helper);
    name_frames();
    // Its ranks have ended, which is progress.
    if (settings_.hang) hang_recheck_.after(*settings_.hang, [this] { check_for_hang(); });
}

void Reports::handle(HelperId helper, Crash crash) {
    if (std::chrono::steady_clock::now() < quiet_until_ || crash.rank >= table_.entries.size()) return;
    naming_.want(crash.frames, helper);
    if (is_plain_kill(crash)) with_killed_rank_.insert(helper);
    // A crash comes again when its variables have been read. Any other failure of that rank has followed it.
    if (const auto [place, is_new] = crash_places_.try_emplace(crash.rank, crashes_.size()); !is_new) {
        Crash& first = crashes_[place->second];
        if (crash.cause == first.cause && crash.frames.size() == first.frames.size())
            first.frames = std::move(crash.frames);
        return;
    }
    crashes_.push_back(std::move(crash));

    // Ranks that fail for the same reason do so within moments of each other.
    if (crashes_.size() == 1) crash_settling_.after(200ms, [this] { gather(); });
}

void Reports::handle(HelperId /*helper*/, ChildCrash crash) {
    if (child_reports_ == most_crash_reports || crash.crash.rank >= table_.entries.size()) return;
    child_crashes_.push_back(std::move(crash));
    if (child_crashes_.size() == 1) child_settling_.after(200ms, [this] { print_child_crashes(); });
}

void Reports::print_child_crashes() {
    if (child_crashes_.empty()) return;
    Snapshot snapshot = blank_snapshot();
    snapshot.child_crashes = std::exchange(child_crashes_, {});
    Lines lines = child_crash_report(snapshot);
    if (++child_reports_ == most_crash_reports)
        lines.emplace_back("further crashes of children will not be reported");
    host::report(lines);
}

void Reports::handle(HelperId helper, const NodeStacks& stacks) {
    if (!gathering_ || gathering_->awaited.erase(helper) == 0) return;
    gathering_->stacks.add(stacks.stacks);
    gathering_->memory.add(stacks.memory);
    Activities activities = stacks.activities;
    std::erase_if(activities.ranks,
                  [this](const RankActivity& activity) { return activity.rank >= table_.entries.size(); });
    gathering_->activities.append(std::move(activities));
    for (const Gap& gap : stacks.gaps) gathering_->missing.add(gap.ranks, gap.reason);
    naming_.want(stacks.stacks.frames, helper);
    name_frames();
}

void Reports::handle(HelperId helper, const CodeNames& names) {
    naming_.learn(helper, names);
    name_frames();
}

void Reports::handle(HelperId helper, HangState state) {
    if (state.is_hung) {
        hung_.insert(helper);
        if (!hang_recheck_.is_set()) check_for_hang();
    } else {
        hung_.erase(helper);
        if (std::chrono::steady_clock::now() >= own_pauses_until_) {
            hang_action_.cancel();
            saved_hang_.reset();
        }
        hang_was_reported_ = false;
        if (std::exchange(false_alarms_, 0) > 0) hang_recheck_.cancel();
    }
}

void Reports::check_for_hang() {
    if (!settings_.hang || hang_was_reported_ || present_.empty() || hung_.size() < present_.size()) return;
    // A freezer stops the ranks without their helpers seeing it.
    if (was_lately_suspended(table_.step, *settings_.hang))
        return hang_recheck_.after(*settings_.hang, [this] { check_for_hang(); });
    hang_was_reported_ = true;
    (due_ ? *due_ : due_.emplace(Standstill())).is_hung = true;
    ask_why();
}

void Reports::ask_why() {
    if (due_->why || why_deadline_.is_set()) return;
    why_.start({"why", table_.name(), "--format=json"},
               [this](const Lines& output) { handle(WhyAnswer::parse(output)); });
    // The stacks must not wait for a slow node, or for a step that Slurm cannot start.
    const Duration patience = !why_.is_running() ? 0s : due_->time_limit ? 6s : 15s;
    why_deadline_.after(patience, [this] { handle(WhyAnswer()); });
}

void Reports::handle(WhyAnswer why) {
    why_deadline_.cancel();
    if (hang_action_.has_ended_the_launch()) return due_.reset();
    if (!due_ || due_->why) return host::report(why.lines);
    // sdebug can read more than the helpers do, such as Open MPI's own count of its operations.
    if (why.is_progressing == true && std::exchange(due_->is_hung, false)) {
        hang_was_reported_ = false;
        hang_recheck_.after(*settings_.hang * (1U << std::min(false_alarms_++, 2U)),
                            [this] { check_for_hang(); });
        if (!due_->time_limit) return due_.reset();
    }
    // Only our own pauses have come between this and the last report.
    if (saved_hang_ && !due_->time_limit && !why.lines.empty() && why.lines.front() == saved_hang_->summary) {
        due_.reset();
        return hang_action_.consider(why.verdict, saved_hang_->is_saved);
    }
    due_->why = std::move(why);
    gather();
}

Lines Reports::opening_of(const Standstill& standstill) const {
    const WhyAnswer why = standstill.why.value_or(WhyAnswer());
    Lines lines;
    if (standstill.time_limit) {
        lines.push_back(fmt::format("step {} reaches its time limit in {} s, and {}", table_.name(),
                                    std::max<std::time_t>(*standstill.time_limit - std::time(nullptr), 0),
                                    !why.is_progressing   ? "it is not known whether it is progressing"
                                    : *why.is_progressing ? "is still progressing"
                                                          : "is not progressing"));
    }
    if (standstill.is_hung)
        lines.push_back(fmt::format("no rank of step {} has moved for {}", table_.name(),
                                    format_duration(settings_.hang.value())));
    lines.insert(lines.end(), why.lines.begin(), why.lines.end());

    return lines;
}

void Reports::check_time_limit() {
    std::chrono::seconds pause =
        std::clamp<std::chrono::seconds>(std::chrono::ceil<std::chrono::seconds>(*settings_.hang), 2s, 60s);
    if (const auto end = end_of(table_.step);
        end && *end != reported_limit_ && !present_.empty() && !has_ranks_beneath_()) {
        const std::time_t lead = std::clamp<std::time_t>((*end - started_) / 5, 10, 60);
        const std::time_t left = *end - std::time(nullptr);
        if (left <= lead) {
            reported_limit_ = *end;
            (due_ ? *due_ : due_.emplace(Standstill())).time_limit = end;
            ask_why();
        } else {
            pause = std::min(pause, std::chrono::seconds(left - lead));
        }
    }
    limit_check_.after(pause, [this] { check_time_limit(); });
}

void Reports::gather() {
    if (gathering_) return;
    gathering_ = Gathering{.awaited = present_};
    broadcast_(SendStacks{});
    // The crashes must not wait for a slow node: the step may be killed meanwhile.
    ask_for_names();
    gathering_deadline_.after(present_.empty() ? 0s : stacks_timeout + 2s, [this] {
        gathering_->awaited.clear();
        name_frames();
    });
}

void Reports::ask_for_names() {
    for (auto questions = naming_.take_questions(); !questions.empty();
         questions = naming_.take_questions()) {
        for (auto& [helper, files] : questions)
            present_.contains(helper) ? send_(helper, SendNames{std::move(files)})
                                      : naming_.lose(helper, "its node's helper has gone");
    }
}

void Reports::drop_plain_kills() {
    std::erase_if(crashes_, is_plain_kill);
    crash_places_.clear();
    for (const Crash& crash : crashes_) crash_places_.emplace(crash.rank, crash_places_.size());
}

/// The kernel does not say who has sent a SIGKILL. Slurm sends one to all of a step's ranks together.
bool Reports::drop_cancellation() {
    if (crashes_.empty() || !std::ranges::all_of(crashes_, is_plain_kill)) return false;
    if (!is_ending(table_.step)) {
        const bool has_survivors =
            gathering_ && (!gathering_->stacks.result().stacks.empty() ||
                           std::ranges::any_of(gathering_->missing.gaps(), [](const Gap& gap) {
                               return gap.reason != has_exited_reason;
                           }));
        if (has_survivors || !crashes_.front().kill->may_be_by_slurm) return false;
        host::say(
            fmt::format("step {} has been cancelled, or all its ranks have got SIGKILL", table_.name()));
    }
    drop_plain_kills();
    return true;
}

/// Once the stacks are in, this has one node name each file, and prints the reports when that is done.
void Reports::name_frames() {
    if (!gathering_ || !gathering_->awaited.empty()) return;
    if (!std::exchange(gathering_->is_naming, true)) {
        if (drop_cancellation() && !due_) return print_due_reports();
        gathering_deadline_.after(naming_timeout + 5s, [this] { print_due_reports(); });
    }

    ask_for_names();
    if (!naming_.awaits_answers()) print_due_reports();
}

Snapshot Reports::blank_snapshot() const {
    return {.step = table_.step,
            .rank_count = table_.entries.size(),
            .placements = table_.placements(),
            .exited = table_.ranks_in(ProcessState::exited),
            .tag = table_.tag,
            .time = std::time(nullptr)};
}

void Reports::print_due_reports() {
    gathering_deadline_.cancel();
    crash_settling_.cancel();
    Gathering gathered = std::exchange(gathering_, {}).value_or(Gathering());
    const Naming naming = std::exchange(naming_, Naming());
    const bool has_standstill = due_ && due_->why;
    // Ranks are held for a cancellation too.
    if (!std::exchange(with_killed_rank_, {}).empty() && crashes_.empty())
        broadcast_(CrashReported{crash_reports_ < most_crash_reports});
    if (crashes_.empty() && !has_standstill) return;

    Snapshot snapshot = blank_snapshot();
    snapshot.missing = std::move(gathered.missing);
    snapshot.stacks = gathered.stacks.result();
    snapshot.activities = std::move(gathered.activities);
    std::ranges::sort(snapshot.activities.ranks, {}, &RankActivity::rank);
    snapshot.crashes = std::exchange(crashes_, {});
    crash_places_.clear();
    snapshot.apply_names(naming);

    snapshot.others_memory = gathered.memory;
    if (!snapshot.crashes.empty()) print_crashes(snapshot);
    snapshot.crashes.clear();
    if (has_standstill) print_standstill(*std::exchange(due_, {}), std::move(snapshot));
}

/// The failing ranks are held until their report is saved.
void Reports::print_crashes(Snapshot snapshot) {
    print_child_crashes();
    host::report(snapshot.report = crash_report(snapshot));
    quiet_until_ = std::chrono::steady_clock::time_point::max();
    const bool is_kept =
        settings_.keeps_crashed && std::ranges::any_of(snapshot.crashes, &Crash::can_be_kept);
    saver_.save(std::move(snapshot), "crash", true, [this, is_kept](bool) {
        if (is_kept) host::report({how_to_debug(table_.name(), settings_.crash_timeout())});
        quiet_until_ = std::chrono::steady_clock::now() + quiet_time_after_a_crash;
        broadcast_(CrashReported{++crash_reports_ < most_crash_reports});
    });
}

/// A pause for a core or for variables can look like progress: an interrupted sleep notes the time that it
/// has left.
void Reports::print_standstill(const Standstill& standstill, Snapshot snapshot) {
    host::report(snapshot.report = stacks_report(opening_of(standstill), snapshot));
    const WhyAnswer& why = standstill.why.value();
    if (settings_.report_folder) own_pauses_until_ = std::chrono::steady_clock::time_point::max();
    if (settings_.report_folder && standstill.is_hung && !why.lines.empty())
        saved_hang_ = {why.lines.front()};

    // A job that is still at work needs its last minute.
    const bool may_have_cores = !standstill.time_limit || why.is_progressing == false;
    saver_.save(std::move(snapshot), standstill.time_limit ? "time-limit" : "hang", may_have_cores,
                [this, standstill](bool is_saved) {
                    if (settings_.report_folder)
                        own_pauses_until_ =
                            std::chrono::steady_clock::now() + 3 * time_between_looks(*settings_.hang);
                    if (saved_hang_) saved_hang_->is_saved = is_saved;
                    if (!standstill.time_limit) hang_action_.consider(standstill.why->verdict, is_saved);
                });
}

void Reports::flush() {
    print_child_crashes();
    drop_plain_kills();
    print_due_reports();
    if (due_ && !hang_action_.has_ended_the_launch()) host::report(opening_of(*std::exchange(due_, {})));
    saver_.flush();
}

}  // namespace debugger_stop
