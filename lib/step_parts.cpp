#include "debugger_stop/step_parts.hpp"

#include <map>

namespace debugger_stop {

std::vector<slurm::NodeTasks> StepPart::load_ranks() const {
    if (step.id.step == StepId::batch) return {{job.batch_node, RankSet::first(1)}};
    std::vector<slurm::NodeTasks> nodes = slurm::load_layout(step);
    for (auto& [node, tasks] : nodes) {
        RankSet ranks;
        for (const auto [first, last] : tasks.ranges()) ranks.insert({first_rank + first, first_rank + last});
        tasks = std::move(ranks);
    }
    return nodes;
}

std::vector<std::vector<StepPart>> load_all_step_parts(const std::vector<slurm::Job>& allocations) {
    // The components of a heterogeneous job draw their step numbers from one counter.
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<StepPart>> by_step;
    for (const slurm::Job& job : allocations) {
        for (slurm::Step& step : slurm::load_steps(job.id)) {
            auto& parts = by_step[{job.leader, step.id.step}];
            if (step.id.step == StepId::batch && job.id != job.leader) continue;
            const Rank first_rank =
                parts.empty() ? 0 : parts.back().first_rank + parts.back().step.task_count;
            parts.push_back({job, std::move(step), first_rank});
        }
    }
    std::vector<std::vector<StepPart>> steps;
    for (auto& [id, parts] : by_step) {
        if (!parts.empty()) steps.push_back(std::move(parts));
    }
    return steps;
}

std::vector<StepPart> load_step_parts(const std::vector<slurm::Job>& allocations, std::uint32_t step) {
    for (auto& parts : load_all_step_parts(allocations)) {
        if (parts.front().step.id.step == step) return parts;
    }
    return {};
}

}  // namespace debugger_stop
