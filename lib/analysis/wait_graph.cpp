#include "debugger_stop/analysis/wait_graph.hpp"

#include <algorithm>
#include <numeric>

namespace debugger_stop {

std::vector<bool> WaitGraph::stuck_nodes(std::vector<std::uint32_t> needs) const {
    // Those that wait for node n are waiters[starts[n]] up to waiters[starts[n + 1]].
    std::vector<std::size_t> starts(needs.size() + 1);
    for (const Edge& edge : edges_) ++starts.at(edge.awaited);
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<WaitNode> waiters(edges_.size());
    for (const Edge& edge : edges_) waiters[--starts[edge.awaited]] = edge.waiter;

    std::vector<bool> is_stuck(needs.size(), true);
    std::vector<WaitNode> going_on;
    for (WaitNode node = 0; node < needs.size(); ++node) {
        if (needs[node] == 0) going_on.push_back(node);
    }
    while (!going_on.empty()) {
        const WaitNode node = going_on.back();
        going_on.pop_back();
        is_stuck[node] = false;
        for (std::size_t at = starts[node]; at < starts[node + 1]; ++at) {
            std::uint32_t& need = needs.at(waiters[at]);
            if (need > 0 && --need == 0) going_on.push_back(waiters[at]);
        }
    }
    return is_stuck;
}

std::vector<std::vector<WaitNode>> cycles_of(const std::vector<std::optional<WaitNode>>& successors) {
    std::vector<std::vector<WaitNode>> cycles;
    std::vector<std::optional<WaitNode>> reached_from(successors.size());
    for (WaitNode start = 0; start < successors.size(); ++start) {
        std::optional<WaitNode> node = start;
        for (; node && !reached_from[*node]; node = successors[*node]) reached_from[*node] = start;
        if (!node || reached_from[*node] != start) continue;

        std::vector<WaitNode>& cycle = cycles.emplace_back(1, *node);
        while (successors[cycle.back()] != node) cycle.push_back(*successors[cycle.back()]);
        std::ranges::rotate(cycle, std::ranges::min_element(cycle));
    }
    std::ranges::sort(cycles);
    return cycles;
}

}  // namespace debugger_stop
