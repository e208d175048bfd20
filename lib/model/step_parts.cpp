#include "debugger_stop/model/step_parts.hpp"

#include <algorithm>
#include <map>

namespace debugger_stop {

RankSet StepPart::ranks() const {
    const slurm::Task last{std::max(step.task_count, 1U) - 1};
    return RankSet({{resolver.rank_of(slurm::Task{0}), resolver.rank_of(last)}});
}

std::vector<Placement> StepPart::load_placements() const {
    if (step.id.step == StepId::batch) return {{job.batch_node, ranks()}};
    std::vector<Placement> placements;
    for (auto& [node, tasks] : slurm::load_layout(step)) {
        placements.push_back({std::move(node)});
        for (const slurm::Task task : tasks) placements.back().ranks.insert(resolver.rank_of(task));
    }
    return placements;
}

std::vector<std::vector<StepPart>> load_all_step_parts(const std::vector<slurm::Job>& allocations) {
    // The components of a heterogeneous job draw their step numbers from one counter.
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<StepPart>> by_step;
    for (const slurm::Job& job : allocations) {
        for (slurm::Step& step : slurm::load_steps(job.id)) {
            auto& parts = by_step[{job.leader, step.id.step}];
            if (step.id.step == StepId::batch && job.id != job.leader) continue;
            const Rank first_rank = parts.empty() ? 0 : parts.back().ranks().back() + 1;
            parts.push_back({job, std::move(step), {first_rank}});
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
