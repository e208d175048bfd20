#pragma once

#include <functional>

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// Stacks with their common beginnings merged. It points into the StackSet that it was made from.
struct StackTree {
    const Frame* frame = nullptr;  ///< Null at the root.
    RankSet ranks;
    /// For each worker number, the ranks in which that one is here.
    std::map<std::uint32_t, RankSet> workers;
    std::uint64_t count = 0;
    bool has_main_thread = false;
    std::vector<StackTree> children;  ///< Main threads first, and then the most common.

    static StackTree of(const StackSet& set);

    /// The workers in the form that --ranks takes: "0-3/0-1,4/2". Empty if there are none.
    std::string workers_text() const;
};

/// "solve (app.c:6)", or "read (libc.so.6)" where there is no line. Not yet safe for a terminal.
std::string describe(const Frame& frame);

struct TreeStyle {
    enum class Part { function, place, ranks, odd_ranks };

    /// A folded list of nodes.
    std::function<std::string(const RankSet&)> nodes_of;
    std::function<std::string(Part, std::string_view)> paint = [](Part, std::string_view text) {
        return std::string(text);
    };
};

/// For a terminal or a log. Ranks are named only where they part ways.
std::vector<std::string> tree_lines(const StackTree& tree, const TreeStyle& style);

/// The few ranks whose main threads are not where most others' are, a line for each place.
std::vector<std::string> odd_ranks_lines(const StackSet& set, const TreeStyle& style);

}  // namespace debugger_stop
