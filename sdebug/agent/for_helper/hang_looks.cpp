#include "sdebug/agent/for_helper/hang_looks.hpp"

#include <algorithm>
#include <utility>

namespace debugger_stop {

MeasuredProgress HangLooks::look(NodeStep& step) {
    const auto can_be_judged = [&](pid_t pid) {
        const Process process(pid);
        const ProcessState state = step.state_of(process);
        return state == ProcessState::exited ||
               (state == ProcessState::running && (process.why_unreadable().empty() || process.has_exited()));
    };
    std::erase_if(ranks_, [](const auto& entry) { return kill(entry.first, 0) != 0; });
    // One rank that moves is enough, so a healthy job has only its first rank on each node looked at.
    return {std::ranges::any_of(step.processes(), [&](const SelectedProcess& rank) {
        return !std::ranges::all_of(family_of(rank.process.pid()), can_be_judged) || has_moved(step, rank);
    })};
}

/// A rank that polls is now and then caught somewhere new, but not twice in a row.
bool HangLooks::has_moved(NodeStep& step, const SelectedProcess& rank) {
    using Change = ProgressMeter::Change;
    Watched& watched = ranks_[rank.process.pid()];
    const ProgressMeter::Look look = watched.meter.look(step, rank, binaries_, collector_);
    const bool was_new = std::exchange(watched.was_somewhere_new, look.change != Change::none);
    return !look.obstacle.empty() || look.change > Change::place || (look.change == Change::place && was_new);
}

}  // namespace debugger_stop
