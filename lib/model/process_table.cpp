#include "debugger_stop/model/process_table.hpp"

#include <map>
#include <utility>

namespace debugger_stop {

const std::string* ProcessTable::intern(std::string_view name) {
    const auto known = names_.find(name);
    return &*(known != names_.end() ? known : names_.emplace(name).first);
}

RankSet ProcessTable::ranks_in(ProcessState state) const {
    RankSet ranks;
    for (Rank rank = 0; rank < entries.size(); ++rank) {
        if (entries[rank].state == state) ranks.insert(rank);
    }
    return ranks;
}

std::vector<std::string> ProcessTable::nodes_of(const RankSet& ranks) const {
    std::set<const std::string*> seen;
    std::vector<std::string> nodes;
    for (const Rank rank : ranks.to_vector()) {
        const std::string* node = entries.at(rank).node;
        if (seen.insert(node).second) nodes.push_back(*node);
    }
    return nodes;
}

std::vector<Placement> ProcessTable::placements() const {
    std::vector<Placement> placements;
    std::map<const std::string*, std::size_t> numbers;
    for (Rank rank = 0; rank < entries.size(); ++rank) {
        if (entries[rank].node->empty()) continue;
        const auto [number, is_new] = numbers.try_emplace(entries[rank].node, placements.size());
        if (is_new) placements.push_back({*entries[rank].node});
        placements[number->second].ranks.insert(rank);
    }
    return placements;
}

}  // namespace debugger_stop
