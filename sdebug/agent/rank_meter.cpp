#include "sdebug/agent/rank_meter.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"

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

bool is_at_rest(const ProgressMeter::Look& look) {
    return look.change == ProgressMeter::Change::none && look.obstacle.empty();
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
    auto slumber = std::exchange(slumber_, {});
    if (!slumber || !slumber->goes_on()) {
        slumber = is_at_rest(last_) ? Slumber::of(selected) : std::nullopt;
        const auto excuse_pause = [&](Member, pid_t pid, ThreadStacks& stacks) {
            if (slumber && !stacks.space().image().has_ended(pid) && stacks.of(pid).pause.count() > 0)
                slumber->excuse_pause(pid);
        };
        last_ = read(step, selected, binaries, collector, excuse_pause, with_shells);
    }
    if (is_at_rest(last_)) slumber_ = std::move(slumber);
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
