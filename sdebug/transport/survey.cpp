#include "sdebug/transport/survey.hpp"

namespace debugger_stop {

std::vector<Deployment> deploy(const Target& target, const Selection& selection, const Task& task) {
    const RankSet chosen = selection.ranks();
    std::vector<Deployment> deployments;
    for (const StepPart& part : target.parts) {
        Deployment& deployment =
            deployments.emplace_back(Deployment{part.job, {part.step.id, part.resolver, selection, task}});
        for (auto& [node, ranks] : part.load_placements()) {
            if (RankSet here = ranks.common(chosen); !here.empty())
                deployment.nodes.push_back({node, std::move(here)});
        }
    }
    return deployments;
}

Survey survey(std::vector<Deployment> deployments, Duration timeout, const OnResult& on_result) {
    std::vector<RankSet::Range> chosen;
    for (const Deployment& deployment : deployments) {
        for (const auto& [node, ranks] : deployment.nodes)
            chosen.insert(chosen.end(), ranks.ranges().begin(), ranks.ranges().end());
    }
    EventLoop loop;
    const Fleet fleet(loop, std::move(deployments), timeout, {on_result, [&] { loop.stop(); }});
    loop.run();
    return {RankSet(std::move(chosen)), fleet.exited(), fleet.missing()};
}

}  // namespace debugger_stop
