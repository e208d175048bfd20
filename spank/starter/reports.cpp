#include "spank/starter/reports.hpp"

#include <algorithm>
#include <utility>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/srun.hpp"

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

}  // namespace

Reports::Reports(EventLoop& loop, const Settings& settings, const ProcessTable& table, Broadcast broadcast)
    : settings_(settings),
      table_(table),
      broadcast_(std::move(broadcast)),
      gathering_deadline_(loop),
      crash_settling_(loop),
      child_settling_(loop),
      hang_recheck_(loop),
      limit_check_(loop),
      deadlock_check_(loop) {}

void Reports::start() {
    started_ = std::time(nullptr);
    if (settings_.hang) limit_check_.after(1s, [this] { check_time_limit(); });
}

void Reports::leave(HelperId helper) {
    present_.erase(helper);
    still_.erase(helper);
    if (awaited_.erase(helper) > 0 && awaited_.empty()) print_due_reports();
    // Its ranks have ended, which is progress.
    if (settings_.hang) hang_recheck_.after(*settings_.hang, [this] { check_for_hang(); });
}

void Reports::handle(Crash crash) {
    if (std::chrono::steady_clock::now() < quiet_until_ || crash.rank >= table_.entries.size()) return;
    crashes_.push_back(std::move(crash));
    // Ranks that fail for the same reason do so within moments of each other.
    if (crashes_.size() == 1) crash_settling_.after(200ms, [this] { gather(); });
}

void Reports::handle(ChildCrash crash) {
    if (child_reports_ == most_crash_reports || crash.crash.rank >= table_.entries.size()) return;
    child_crashes_.push_back(std::move(crash));
    if (child_crashes_.size() == 1) child_settling_.after(200ms, [this] { print_child_crashes(); });
}

void Reports::print_child_crashes() {
    if (child_crashes_.empty()) return;
    Lines lines = child_crash_report(std::exchange(child_crashes_, {}), table_);
    if (++child_reports_ == most_crash_reports)
        lines.emplace_back("further crashes of children will not be reported");
    srun::report(lines);
}

void Reports::handle(HelperId helper, const NodeStacks& snapshot) {
    if (awaited_.erase(helper) == 0) return;
    gathering_->add(snapshot.stacks);
    gaps_.insert(gaps_.end(), snapshot.gaps.begin(), snapshot.gaps.end());
    if (awaited_.empty()) print_due_reports();
}

void Reports::handle(HelperId helper, HangState stillness) {
    if (stillness.is_still) {
        still_.insert(helper);
        if (!hang_recheck_.is_set()) check_for_hang();
    } else {
        still_.erase(helper);
        hang_was_reported_ = false;
    }
}

void Reports::check_for_hang() {
    if (!settings_.hang || hang_was_reported_ || present_.empty() || still_.size() < present_.size()) return;
    // A freezer stops the ranks without their helpers seeing it.
    if (was_lately_suspended(table_.step, *settings_.hang))
        return hang_recheck_.after(*settings_.hang, [this] { check_for_hang(); });
    hang_was_reported_ = true;
    due_headlines_.push_back(fmt::format("no rank of step {} has moved for {}", to_string(table_.step),
                                         format_duration(*settings_.hang)));
    gather();
}

void Reports::check_time_limit() {
    std::chrono::seconds pause =
        std::clamp<std::chrono::seconds>(std::chrono::ceil<std::chrono::seconds>(*settings_.hang), 2s, 60s);
    if (const auto end = end_of(table_.step); end && *end != reported_limit_) {
        const std::time_t lead = std::clamp<std::time_t>((*end - started_) / 5, 10, 60);
        const std::time_t left = *end - std::time(nullptr);
        if (left <= lead) {
            reported_limit_ = *end;
            due_headlines_.push_back(fmt::format("step {} reaches its time limit in {} s",
                                                 to_string(table_.step), std::max<std::time_t>(left, 0)));
            gather();
        } else {
            pause = std::min(pause, std::chrono::seconds(left - lead));
        }
    }
    limit_check_.after(pause, [this] { check_time_limit(); });
}

void Reports::gather() {
    if (gathering_) return;
    gathering_.emplace();
    awaited_ = present_;
    broadcast_(SendStacks{});
    gathering_deadline_.after(awaited_.empty() ? 0s : stacks_timeout + 2s, [this] { print_due_reports(); });
}

void Reports::print_due_reports() {
    gathering_deadline_.cancel();
    crash_settling_.cancel();
    awaited_.clear();
    const NodeStacks snapshot{gathering_ ? gathering_->result() : StackSet(), std::exchange(gaps_, {})};
    gathering_.reset();

    if (!crashes_.empty()) {
        print_child_crashes();
        srun::report(crash_report(std::exchange(crashes_, {}), snapshot, table_, settings_));
        quiet_until_ = std::chrono::steady_clock::now() + quiet_time_after_a_crash;
        broadcast_(CrashReported{++crash_reports_ < most_crash_reports});
    }
    if (!due_headlines_.empty()) {
        srun::report(stacks_report(std::exchange(due_headlines_, {}), snapshot, table_));
        const auto is_mpi_call = [](const Frame& frame) { return frame.function.starts_with("MPI_"); };
        if (!present_.empty() && std::ranges::any_of(snapshot.stacks.frames, is_mpi_call))
            deadlock_check_.start("deadlock", table_.step);
    }
}

}  // namespace debugger_stop
