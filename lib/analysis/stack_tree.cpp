#include "debugger_stop/analysis/stack_tree.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>

namespace debugger_stop {
namespace {

/// A stack, with one number for all the frames that differ only in their variables.
struct Path {
    std::vector<std::uint32_t> places;
    const StackSet::Stack* stack = nullptr;
};

std::vector<StackTree::Variable> variables_at(const StackSet& set, std::span<const Path> paths,
                                              std::size_t depth) {
    std::vector<StackTree::Variable> all;
    for (const Path& path : paths) {
        for (const FrameVariable& variable : set.frames.at(path.stack->frames[depth]).variables) {
            auto known = std::ranges::find(all, variable.name, &StackTree::Variable::name);
            if (known == all.end()) known = all.insert(known, {variable.name});
            known->groups.push_back({variable.value, path.stack->ranks});
        }
    }
    for (StackTree::Variable& variable : all) variable.groups = merged(std::move(variable.groups));
    return all;
}

/// `stacks` are sorted, and share their first `depth` places.
void grow(StackTree& node, const StackSet& set, std::span<const Path> stacks, std::size_t depth) {
    while (!stacks.empty()) {
        const StackSet::Stack& first = *stacks.front().stack;
        std::size_t taken = 1;
        if (first.frames.size() == depth) {
            node.ranks.insert(first.ranks);
            node.workers.insert(first.workers.begin(), first.workers.end());
            node.count += first.count;
            node.has_main_thread |= first.is_main_thread;
            node.has_rank_itself |= first.workers.empty();
            node.with_gil.insert(first.with_gil);
            node.thread_names.insert(first.thread_names.begin(), first.thread_names.end());
        } else {
            while (taken < stacks.size() && stacks[taken].places[depth] == stacks.front().places[depth])
                ++taken;
            StackTree& child = node.children.emplace_back(StackTree{&set.frames.at(first.frames[depth])});
            child.variables = variables_at(set, stacks.first(taken), depth);
            grow(child, set, stacks.first(taken), depth + 1);
            node.ranks.insert(child.ranks);
            node.workers.insert(child.workers.begin(), child.workers.end());
            node.count += child.count;
            node.has_main_thread |= child.has_main_thread;
            node.has_rank_itself |= child.has_rank_itself;
            node.thread_names.insert(child.thread_names.begin(), child.thread_names.end());
        }
        stacks = stacks.subspan(taken);
    }
    if (node.has_rank_itself) node.workers.clear();
    std::ranges::stable_sort(node.children, std::greater(), [](const StackTree& child) {
        return std::pair(child.has_main_thread, child.ranks.size());
    });
}

}  // namespace

StackTree StackTree::of(const StackSet& set) {
    std::vector<std::uint32_t> places(set.frames.size());
    for (std::uint32_t i = 1; i < places.size(); ++i)
        places[i] = set.frames[i].place() == set.frames[i - 1].place() ? places[i - 1] : i;
    std::vector<Path> paths;
    for (const StackSet::Stack& stack : set.stacks) {
        for (std::uint32_t& frame : paths.emplace_back(stack.frames, &stack).places) frame = places.at(frame);
    }
    std::ranges::stable_sort(paths, {}, &Path::places);

    StackTree root;
    grow(root, set, paths, 0);
    return root;
}

std::string StackTree::workers_text() const {
    if (workers.empty()) return "";
    RankSet with_workers;
    for (const Member worker : workers) with_workers.insert(worker.rank);
    std::string text = ranks.without(with_workers).to_string();
    for (const Member worker : workers) text += (text.empty() ? "" : ",") + to_string(worker);
    return text;
}

}  // namespace debugger_stop
