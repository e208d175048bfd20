#include "debugger_stop/model/step_parts.hpp"

#include <algorithm>
#include <map>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {

RankSet StepPart::ranks() const {
    const std::size_t count = step.id.is_numbered() ? step.task_count : resolver.extern_nodes.size();
    const slurm::Task last{static_cast<std::uint32_t>(std::max<std::size_t>(count, 1) - 1)};
    return RankSet({{resolver.rank_of(slurm::Task{0}), resolver.rank_of(last)}});
}

std::vector<Placement> StepPart::load_placements() const {
    std::vector<Placement> found;
    for (const std::string& node : resolver.extern_nodes)
        found.push_back({node, RankSet::only(resolver.first_rank + static_cast<Rank>(found.size()))});
    if (!found.empty()) return found;
    if (!step.id.is_numbered()) return {{job.batch_node, ranks()}};

    for (auto& [node, tasks] : slurm::load_layout(step)) {
        found.push_back({std::move(node)});
        for (const slurm::Task task : tasks) found.back().ranks.insert(resolver.rank_of(task));
    }
    return found;
}

std::vector<std::vector<StepPart>> load_all_step_parts(const std::vector<slurm::Job>& allocations) {
    // The components of a heterogeneous job draw their step numbers from one counter.
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<StepPart>> by_step;
    for (const slurm::Job& job : allocations) {
        std::vector<slurm::Step> steps = slurm::load_steps(job.id);
        // The controller knows only such a job's batch and extern steps, and Slurm's library takes the node's
        // silence for an empty list of others.
        const auto is_numbered = [](const slurm::Step& step) { return step.id.is_numbered(); };
        if (job.batch_node_keeps_steps && job.state == slurm::Job::State::running &&
            std::ranges::none_of(steps, is_numbered) && std::time(nullptr) > job.start_time + 2 &&
            !slurm::node_answers(job.batch_node, {job.id, StepId::external}))
            throw Error("{} keeps the steps of job {}, and does not answer", job.batch_node, job.id);
        for (slurm::Step& step : steps) {
            auto& parts = by_step[{job.leader, step.id.step}];
            if (!step.id.is_numbered() && job.id != job.leader) continue;
            const Rank first_rank = parts.empty() ? 0 : parts.back().ranks().back() + 1;
            parts.push_back({job, std::move(step), {first_rank}});
            if (parts.back().step.id.step == StepId::external)
                parts.back().resolver.extern_nodes = slurm::expand_hosts(job.nodes);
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
