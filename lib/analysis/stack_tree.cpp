#include "debugger_stop/analysis/stack_tree.hpp"

#include <algorithm>
#include <span>

#include <fmt/core.h>

namespace debugger_stop {
namespace {

/// `stacks` are sorted, and share their first `depth` frames.
void grow(StackTree& node, const StackSet& set, std::span<const StackSet::Stack> stacks, std::size_t depth) {
    while (!stacks.empty()) {
        const StackSet::Stack& first = stacks.front();
        std::size_t taken = 1;
        if (first.frames.size() == depth) {
            node.ranks.insert(first.ranks);
            if (first.worker) node.workers[*first.worker].insert(first.ranks);
            node.count += first.count;
            node.has_main_thread |= first.is_main_thread;
        } else {
            while (taken < stacks.size() && stacks[taken].frames[depth] == first.frames[depth]) ++taken;
            StackTree& child = node.children.emplace_back(StackTree{&set.frames.at(first.frames[depth])});
            grow(child, set, stacks.first(taken), depth + 1);
            node.ranks.insert(child.ranks);
            for (const auto& [worker, ranks] : child.workers) node.workers[worker].insert(ranks);
            node.count += child.count;
            node.has_main_thread |= child.has_main_thread;
        }
        stacks = stacks.subspan(taken);
    }
    std::ranges::stable_sort(node.children, std::greater(), [](const StackTree& child) {
        return std::pair(child.has_main_thread, child.ranks.size());
    });
}

}  // namespace

StackTree StackTree::of(const StackSet& set) {
    StackTree root;
    grow(root, set, set.stacks, 0);
    return root;
}

std::string StackTree::workers_text() const {
    std::vector<std::pair<RankSet, RankSet>> groups;  // Ranks, and the workers that all of them have here.
    RankSet with_workers;
    for (const auto& entry : workers) {
        auto group = std::ranges::find(groups, entry.second, &std::pair<RankSet, RankSet>::first);
        if (group == groups.end()) group = groups.emplace(group, entry.second, RankSet());
        group->second.insert(entry.first);
        with_workers.insert(entry.second);
    }
    std::string text = workers.empty() ? "" : ranks.without(with_workers).to_string();
    for (const auto& [group_ranks, group_workers] : groups) {
        for (const RankSet::Range some_ranks : group_ranks.ranges()) {
            for (const RankSet::Range some_workers : group_workers.ranges()) {
                text += fmt::format("{}{}/{}", text.empty() ? "" : ",", RankSet({some_ranks}).to_string(),
                                    RankSet({some_workers}).to_string());
            }
        }
    }
    return text;
}

}  // namespace debugger_stop
