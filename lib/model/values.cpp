#include "debugger_stop/model/values.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace debugger_stop {

/// A million ranks may each have a value of their own, so the table that finds equal ones is a single array.
std::vector<ValueGroup> merged(std::vector<ValueGroup> groups) {
    std::erase_if(groups, [](const ValueGroup& group) { return group.ranks.empty(); });
    const auto first_rank = [](const ValueGroup& group) { return group.ranks.front(); };
    if (!std::ranges::is_sorted(groups, {}, first_rank)) std::ranges::stable_sort(groups, {}, first_rank);

    std::vector<ValueGroup*> table(std::bit_ceil(2 * groups.size() + 1));
    std::map<ValueGroup*, RankUnion> further_ranks;
    for (ValueGroup& group : groups) {
        std::size_t slot = std::hash<std::string>()(group.value.text) % table.size();
        while (table[slot] != nullptr && table[slot]->value != group.value) slot = (slot + 1) % table.size();
        table[slot] == nullptr ? void(table[slot] = &group)
                               : further_ranks[table[slot]].add(std::exchange(group.ranks, {}));
    }
    for (const auto& [group, ranks] : further_ranks) group->ranks.insert(ranks.result());
    std::erase_if(groups, [](const ValueGroup& group) { return group.ranks.empty(); });
    return groups;
}

void ExpressionValues::merge() {
    groups = merged(std::move(groups));
    std::map<Frame, RankUnion> by_frame;
    for (const auto& [frame, ranks] : std::exchange(frames, {})) by_frame[frame].add(ranks);
    for (const auto& [frame, ranks] : by_frame) frames.push_back({frame, ranks.result()});
    std::ranges::stable_sort(frames, std::greater(), [](const RanksAtFrame& at) { return at.ranks.size(); });
}

}  // namespace debugger_stop
