#pragma once

#include "sdebug/target/target.hpp"
#include "sdebug/transport/agents.hpp"

namespace debugger_stop {

/// The agents that it takes to reach the chosen ranks of a step.
std::vector<Deployment> deploy(const Target& target, const Selection& selection, const Task& task);

struct Survey {
    RankSet chosen;
    RankSet exited;
    Missing missing;
};

using OnResult = std::function<void(const Placement&, Result)>;

/// Puts one question to agents, and returns when each has answered or is accounted for.
Survey survey(std::vector<Deployment> deployments, Duration timeout, const OnResult& on_result);

inline Survey survey(const Target& target, const Selection& selection, const Task& task, Duration timeout,
                     const OnResult& on_result) {
    return survey(deploy(target, selection, task), timeout, on_result);
}

}  // namespace debugger_stop
