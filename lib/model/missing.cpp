#include "debugger_stop/model/missing.hpp"

#include <algorithm>

#include "debugger_stop/slurm/api.hpp"

namespace debugger_stop {

void Missing::add(const RankSet& ranks, const std::string& reason) {
    if (!ranks.empty()) std::ranges::copy(ranks.ranges(), std::back_inserter(by_reason_[reason]));
}

void Missing::add_node(const std::string& node, const RankSet& ranks, const std::string& predicate) {
    Nodes& nodes = by_predicate_[predicate];
    nodes.names.push_back(node);
    std::ranges::copy(ranks.ranges(), std::back_inserter(nodes.ranks));
}

std::vector<Gap> Missing::gaps() const {
    std::vector<Gap> gaps;
    for (const auto& [reason, ranks] : by_reason_) gaps.push_back({RankSet(ranks), reason});
    for (const auto& [predicate, nodes] : by_predicate_) {
        gaps.push_back({RankSet(nodes.ranks), slurm::fold_hosts(nodes.names) + " " + predicate});
    }
    std::ranges::stable_sort(gaps, {},
                             [](const Gap& gap) { return gap.ranks.empty() ? 0 : gap.ranks.front(); });
    return gaps;
}

RankSet Missing::ranks() const {
    RankSet all;
    for (const Gap& gap : gaps()) all.insert(gap.ranks);
    return all;
}

}  // namespace debugger_stop
