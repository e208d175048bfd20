#include "sdebug/agent/rank_meter.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/system_call.hpp"

namespace debugger_stop {
namespace {

std::vector<std::pair<Member, pid_t>> processes_of(const SelectedProcess& selected, bool with_shells) {
    std::vector<std::pair<Member, pid_t>> family{{selected.member, selected.process.pid()}};
    if (!selected.is_rank_itself) return family;

    for (const pid_t pid : descendants_of(selected.process.pid()))
        family.push_back({{selected.member.rank, pid}, pid});
    const auto only_waits = [](const auto& entry) {
        return is_wrapper(executable_of(entry.second)) && !children_of(entry.second).empty();
    };
    if (!with_shells && family.size() > 1) std::erase_if(family, only_waits);
    return family;
}

std::vector<pid_t> all_threads_of(const SelectedProcess& selected) {
    return {std::from_range, processes_of(selected, true) | std::views::values |
                                 std::views::transform(threads_of) | std::views::join};
}

/// Empty unless all of its threads sleep.
std::map<pid_t, std::string> sleepers_in(const SelectedProcess& selected) {
    std::map<pid_t, std::string> sleepers;
    const std::vector<pid_t> threads = all_threads_of(selected);
    for (const pid_t thread : threads) {
        auto counts = times_run(thread);
        if (!counts || !BlockedThread::read(thread)) return {};
        sleepers[thread] = std::move(*counts);
    }
    // One may have started another before it fell asleep.
    if (all_threads_of(selected) != threads) return {};
    return sleepers;
}

/// A process that waits for a child is where that is, if it is in MPI or at work.
void follow_to_child(ProgressMeter::Lead& lead, pid_t child, const ProgressMeter::Lead& childs) {
    if (childs.wait.kind == ThreadWait::Kind::none) return void(lead = childs);
    const std::string for_it = fmt::format("for its child {} ({})", child, file_name(program_name(child)));
    // Beneath a child that waits for a child, only the last one matters.
    if (lead.beyond.empty() || lead.wait.text.starts_with("for its child")) lead.wait.text = for_it;
    lead.beyond = "; that waits " + childs.wait.text + childs.beyond;
    lead.wait.kind = childs.wait.kind;
}

/// The rank is where the first of its workers is that has not delivered its batch.
void follow_to_data_loader(ProgressMeter::Lead& lead, const ProgressMeter::Lead& workers) {
    if (!workers.loads_data) return;
    const std::string doing = workers.wait.text.empty() ? "is running" : "waits " + workers.wait.text;
    lead = {workers.position,
            {ThreadWait::Kind::outside, fmt::format("{}, which {}", lead.wait.text, doing)},
            workers.beyond};
}

}  // namespace

void for_each_process(NodeStep& step, const SelectedProcess& selected, BinaryCache& binaries,
                      bool with_shells, const OnProcess& use) {
    for (const auto& [member, pid] : processes_of(selected, with_shells)) {
        const LiveProcess image = step.image_of(pid);
        AddressSpace space(image, binaries);
        ThreadStacks stacks(space);
        use(member, pid, stacks);
        release_late_threads();
    }
}

ProgressMeter::Look RankMeter::look(NodeStep& step, const SelectedProcess& selected, BinaryCache& binaries,
                                    StackCollector& collector, const OnProcess& on_process,
                                    bool with_shells) {
    if (on_process) return read(step, selected, binaries, collector, on_process, with_shells);
    const auto still_sleeps = [](const auto& sleeper) { return times_run(sleeper.first) == sleeper.second; };
    if (!sleepers_.empty() && std::ranges::all_of(sleepers_, still_sleeps)) return last_;

    const auto is_at_rest = [this] {
        return last_.change == ProgressMeter::Change::none && last_.obstacle.empty();
    };
    if (is_at_rest()) sleepers_ = sleepers_in(selected);
    last_ = read(step, selected, binaries, collector, on_process, with_shells);
    if (!is_at_rest()) sleepers_.clear();
    return last_;
}

ProgressMeter::Look RankMeter::read(NodeStep& step, const SelectedProcess& selected, BinaryCache& binaries,
                                    StackCollector& collector, const OnProcess& on_process,
                                    bool with_shells) {
    using Change = ProgressMeter::Change;
    std::map<pid_t, ProgressMeter> earlier = std::exchange(meters_, {});
    const bool is_first = earlier.empty();
    std::optional<ProgressMeter::Look> rank;
    Change change = Change::none;
    for_each_process(step, selected, binaries, with_shells,
                     [&](Member member, pid_t pid, ThreadStacks& stacks) {
                         if (on_process) on_process(member, pid, stacks);
                         if (auto known = earlier.extract(pid)) {
                             meters_.insert(std::move(known));
                         } else if (!is_first) {
                             change = std::max(change, Change::state);
                         }
                         const ProgressMeter::Look look = meters_[pid].look(stacks, collector);
                         if (!look.obstacle.empty() && member.worker && Process(pid).has_exited()) return;

                         change = std::max(change, look.change);
                         if (!rank) {
                             rank = look;
                         } else if (!look.obstacle.empty()) {
                             rank->obstacle = look.obstacle;
                         } else if (rank->lead.wait.kind == ThreadWait::Kind::data_loader) {
                             follow_to_data_loader(rank->lead, look.lead);
                         } else if (rank->lead.wait.kind == ThreadWait::Kind::child) {
                             follow_to_child(rank->lead, pid, look.lead);
                         } else if (rank->lead.position.call.empty() && !look.lead.position.call.empty()) {
                             rank->lead = look.lead;
                         }
                     });
    if (!rank) return {Change::state};
    rank->change = earlier.empty() ? change : std::max(change, Change::state);
    return *rank;
}

}  // namespace debugger_stop
