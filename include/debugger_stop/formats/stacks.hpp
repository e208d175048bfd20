// The forms in which `sdebug stacks` prints what it has found.
#pragma once

#include "debugger_stop/analysis/stack_tree.hpp"
#include "debugger_stop/model/missing.hpp"

namespace debugger_stop {

/// Which node each rank is on.
class NodeMap {
public:
    void add(const std::string& node, const RankSet& ranks) { nodes_.emplace_back(node, ranks); }
    /// A folded list.
    std::string nodes_of(const RankSet& ranks) const;

private:
    std::vector<std::pair<std::string, RankSet>> nodes_;
};

struct StackReport {
    StepId step;
    StackSet set;
    Missing missing;
    NodeMap nodes;
    unsigned samples = 1;
    RankSet moving;
    std::vector<std::uint32_t> pauses_in_microseconds;  ///< Sorted.
};

std::string as_text(const StackReport& report);
std::string as_json(const StackReport& report);
std::string as_dot(const StackReport& report);
/// For flame graphs: "main;solve;MPI_Recv 31".
std::string as_folded(const StackReport& report);
std::string as_html(const StackReport& report);

}  // namespace debugger_stop
