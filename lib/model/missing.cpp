#include "debugger_stop/model/missing.hpp"

#include <algorithm>

#include "debugger_stop/slurm/api.hpp"

namespace debugger_stop {

void Missing::add(const RankSet& ranks, const std::string& reason) {
    if (!ranks.empty()) by_reason_[reason].add(ranks);
}

void Missing::add_node(const std::string& node, const RankSet& ranks, const std::string& predicate) {
    Nodes& nodes = by_predicate_[predicate];
    nodes.names.push_back(node);
    nodes.ranks.add(ranks);
}

std::vector<Gap> Missing::gaps() const {
    std::vector<Gap> gaps;
    for (const auto& [reason, ranks] : by_reason_) gaps.push_back({ranks.result(), reason});
    for (const auto& [predicate, nodes] : by_predicate_) {
        gaps.push_back({nodes.ranks.result(), slurm::fold_hosts(nodes.names) + " " + predicate});
    }
    std::ranges::stable_sort(gaps, {},
                             [](const Gap& gap) { return gap.ranks.empty() ? 0 : gap.ranks.front(); });
    return gaps;
}

void Missing::add(const Missing& other) {
    const RankSet known = ranks();
    for (const Gap& gap : other.gaps()) add(gap.ranks.without(known), gap.reason);
}

RankSet Missing::ranks() const {
    RankUnion all;
    for (const Gap& gap : gaps()) all.add(gap.ranks);
    return all.result();
}

}  // namespace debugger_stop
