// The agent's end of protocol/agent.hpp.
#pragma once

#include <csignal>

#include "debugger_stop/protocol/agent.hpp"

namespace debugger_stop {

/// Slurm sends these to all steps of a job, as with sbatch --signal. They are not meant for us.
inline const std::vector<int> signals_for_the_job{SIGHUP, SIGINT, SIGUSR1, SIGUSR2};

/// Empty for the agent that sdebug starts on its own host.
std::string node_name();

void tell_sdebug(const AgentMessage& message);
/// Whether our input has been closed.
bool sdebug_has_gone();

/// This node's parts of a question.
template <typename Item>
std::vector<Item> for_this_node(const std::vector<ForNode<Item>>& all) {
    std::vector<Item> ours;
    const std::string us = node_name();
    for (const auto& [node, item] : all) {
        if (node == us) ours.push_back(item);
    }
    return ours;
}

}  // namespace debugger_stop
