// Stack trees as lines of text, for `sdebug stacks` and for the reports of crashes and hangs.
#pragma once

#include <functional>

#include "debugger_stop/analysis/stack_tree.hpp"
#include "debugger_stop/analysis/threads.hpp"

namespace debugger_stop {

/// "solve (app.c:6)", or "read (libc.so.6)" where there is no line. Not yet safe for a terminal.
std::string describe(const Frame& frame);

/// "solve (rank=17) (app.c:6)"
std::string describe_with_arguments(Frame frame);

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

/// "not shown: 8 idle threads (OpenMP, PMIx)". Empty if all are.
std::string left_out_line(const ChosenThreads& chosen, unsigned samples);

}  // namespace debugger_stop
