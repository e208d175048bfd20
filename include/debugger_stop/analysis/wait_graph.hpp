#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace debugger_stop {

using WaitNode = std::uint32_t;

/// Nodes that wait for others. Each goes on once a given number of those have. All work is linear.
class WaitGraph {
public:
    static constexpr std::uint32_t never = std::numeric_limits<std::uint32_t>::max();

    void add_edge(WaitNode waiter, WaitNode awaited) { edges_.push_back({waiter, awaited}); }

    /// Which nodes never go on. `needs` has that number for each node.
    std::vector<bool> stuck_nodes(std::vector<std::uint32_t> needs) const;

private:
    struct Edge {
        WaitNode waiter = 0;
        WaitNode awaited = 0;
    };

    std::vector<Edge> edges_;
};

/// The cycles of a graph in which each node has at most one successor. Each starts at its lowest node.
std::vector<std::vector<WaitNode>> cycles_of(const std::vector<std::optional<WaitNode>>& successors);

}  // namespace debugger_stop
