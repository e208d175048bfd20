#include "spank/starter/hang_action.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {
namespace {

using Action = OnHang::Action;

constexpr Duration longest_pause_between_looks = std::chrono::seconds(10);

/// Slurm counts a job's restarts, whatever their cause.
constexpr unsigned most_restarts = 3;

void tell(std::string_view text) { host::report({fmt::format("--debugger-on-hang: {}", text)}); }

}  // namespace

void HangAction::consider(const std::string& verdict, bool is_saved) {
    if (settings_.on_hang.action == Action::report) return;
    is_wanted_ = true;
    is_saved_ = is_saved;
    verdict.empty() ? look_again("") : judge("", {.verdict = verdict});
}

bool HangAction::is_cause_to_act(const std::string& verdict) const {
    return verdict == "deadlock" || (verdict == "blocked" && settings_.on_hang.also_if_blocked);
}

void HangAction::look_again(const std::string& verdict) {
    pause_.after(std::min(settings_.hang.value(), longest_pause_between_looks), [this, verdict] {
        sdebug_.start({"why", table_.name(), "--format=json"},
                      [this, verdict](const Lines& output) { judge(verdict, WhyAnswer::parse(output)); });
    });
}

void HangAction::judge(const std::string& before, const WhyAnswer& now) {
    if (!is_wanted_ || now.is_progressing == true) return tell("the job is left alone, because it has moved");
    if (!is_cause_to_act(now.verdict))
        return tell(fmt::format("the job is left alone, because the verdict is {}",
                                now.verdict.empty() ? "not known" : now.verdict));
    if (before.empty()) return look_again(now.verdict);
    // A deadlock is for ever, but a blocked rank may have moved between two waits. If it stands still for
    // long enough again, we are asked again.
    if (now.verdict != "deadlock" && !is_hung_()) return;
    tell(fmt::format("a later look at step {} has confirmed the verdict {}", table_.name(), now.verdict));
    act();
}

void HangAction::act() {
    if (settings_.on_hang.action == Action::stop) {
        return sdebug_.start({"stop", table_.name()}, [this](const Lines& output) {
            host::report(output);
            tell(fmt::format("debug with sdebug gdb {0}, or end it with scancel {1}", table_.name(),
                             table_.step.job));
        });
    }
    has_ended_the_launch_ = true;
    if (settings_.on_hang.action == Action::requeue) {
        const std::string obstacle = requeue();
        if (obstacle.empty()) return;
        tell("the job is not requeued: " + obstacle);
    }
    tell(fmt::format("ending the ranks of step {}", table_.name()));
    end_ranks_();
}

std::string HangAction::requeue() const try {
    if (!is_saved_) return "that would empty its output, and the report has not been saved";
    const slurm::Job job = slurm::load_job(table_.step.job);
    if (job.restarts >= most_restarts)
        return fmt::format("it has been restarted {} already", counted(job.restarts, "time"));
    // An array's own id would mean all its tasks.
    const std::string id =
        job.array_task ? fmt::format("{}_{}", job.array, *job.array_task) : std::to_string(job.leader);
    tell(fmt::format("requeueing job {}", id));
    const Transcript scontrol = run_to_end({"scontrol", "requeue", id});
    return scontrol.status == 0 ? "" : fmt::format("scontrol says: {}", trim(scontrol.output));
} catch (const std::exception& error) {
    return error.what();
}

}  // namespace debugger_stop
