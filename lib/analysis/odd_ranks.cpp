#include "debugger_stop/analysis/odd_ranks.hpp"

#include <algorithm>

namespace debugger_stop {

RankSet at_most_of(const RankSet& ranks, std::size_t most) {
    RankSet first;
    for (const auto [from, to] : ranks.ranges()) {
        for (Rank rank = from; rank <= to && first.size() < most; ++rank) first.insert(rank);
        if (first.size() == most) break;
    }
    return first;
}

RankSet choose_odd_ranks(const StackSet& stacks, const RankSet& culprits, std::size_t most) {
    RankSet chosen = at_most_of(culprits, most / 2);
    std::vector<StackSet::Stack> places = stacks.with_variables({}).stacks;
    std::ranges::stable_sort(places, {}, [](const StackSet::Stack& stack) { return stack.ranks.size(); });
    for (const StackSet::Stack& stack : places) {
        if (stack.is_main_thread && !stack.ranks.empty() && chosen.size() < most &&
            !stack.ranks.overlaps(chosen))
            chosen.insert(stack.ranks.front());
    }
    return chosen;
}

}  // namespace debugger_stop
