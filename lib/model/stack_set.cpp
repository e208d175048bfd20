#include "debugger_stop/model/stack_set.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {

StackSet::Stack StackSet::Stack::part_for(const RankSet& chosen) const {
    Stack part = *this;
    part.ranks = ranks.common(chosen);
    part.with_gil = with_gil.common(chosen);
    std::erase_if(part.workers, [&](Member worker) { return !chosen.contains(worker.rank); });
    part.count = workers.empty() ? part.ranks.size() : part.workers.size();
    return part;
}

std::vector<Frame> StackSet::frames_of(const Stack& stack) const {
    std::vector<Frame> found;
    found.reserve(stack.frames.size());
    for (const std::uint32_t frame : stack.frames) found.push_back(frames.at(frame));
    return found;
}

RankSet StackSet::ranks() const {
    RankUnion all;
    for (const Stack& stack : stacks) all.add(stack.ranks);
    return all.result();
}

RankSet StackSet::ranks_with_variables() const {
    RankUnion all;
    for (const Stack& stack : stacks) {
        if (std::ranges::any_of(stack.frames,
                                [&](std::uint32_t frame) { return !frames.at(frame).variables.empty(); }))
            all.add(stack.ranks);
    }
    return all.result();
}

StackSet StackSet::part_for(const RankSet& chosen) const {
    StackSet part{frames};
    for (const Stack& stack : stacks) {
        if (stack.ranks.overlaps(chosen))
            part.stacks.push_back(stack.ranks.without(chosen).empty() ? stack : stack.part_for(chosen));
    }
    return part;
}

StackSet StackSet::with_variables(WantedVariables wanted) const {
    StackSet copy = *this;
    for (Frame& frame : copy.frames) {
        std::erase_if(frame.variables, [&](const FrameVariable& variable) {
            return variable.is_argument ? !wanted.arguments : !wanted.locals;
        });
    }
    StackMerger merger;
    merger.add(copy);
    return merger.result();
}

std::uint32_t StackMerger::intern(const Frame& frame) {
    const auto [entry, is_new] = frames_.try_emplace(frame, static_cast<std::uint32_t>(frames_.size()));
    if (is_new) by_number_.push_back(&entry->first);
    return entry->second;
}

void StackMerger::add(Member member, bool is_main_thread, std::vector<std::uint32_t> frames,
                      const std::string& thread_name, bool holds_gil) {
    Tally& tally = stacks_[{std::move(frames), member.worker.has_value(), is_main_thread}];
    if (member.worker) tally.workers.insert(member);
    tally.ranks.add(member.rank);
    ++tally.count;
    if (!thread_name.empty()) tally.thread_names.insert(thread_name);
    if (holds_gil) tally.with_gil.add(member.rank);
}

void StackMerger::add(const StackSet& other) {
    for (const StackSet::Stack& stack : other.stacks) {
        if (!stack.frames.empty() && std::ranges::max(stack.frames) >= other.frames.size())
            throw Error("a stack refers to a frame that is not there");
    }
    std::vector<std::uint32_t> ours;
    ours.reserve(other.frames.size());
    for (const Frame& frame : other.frames) ours.push_back(intern(frame));
    for (const StackSet::Stack& stack : other.stacks) {
        std::vector<std::uint32_t> frames = stack.frames;
        for (std::uint32_t& frame : frames) frame = ours[frame];
        Tally& tally = stacks_[{std::move(frames), !stack.workers.empty(), stack.is_main_thread}];
        tally.workers.insert(stack.workers.begin(), stack.workers.end());
        tally.ranks.add(stack.ranks);
        tally.count += stack.count;
        tally.thread_names.insert(stack.thread_names.begin(), stack.thread_names.end());
        tally.with_gil.add(stack.with_gil);
    }
}

StackSet StackMerger::result() const {
    constexpr std::ptrdiff_t most_thread_names = 8;
    StackSet set;
    std::vector<std::uint32_t> sorted_place(frames_.size());
    for (const auto& [frame, number] : frames_) {
        sorted_place[number] = static_cast<std::uint32_t>(set.frames.size());
        set.frames.push_back(frame);
    }
    for (const auto& [key, tally] : stacks_) {
        auto [frames, is_of_workers, is_main_thread] = key;
        for (std::uint32_t& frame : frames) frame = sorted_place[frame];
        set.stacks.push_back(
            {std::move(frames),
             {tally.workers.begin(), tally.workers.end()},
             is_main_thread,
             tally.ranks.result(),
             tally.count,
             {tally.thread_names.begin(),
              std::ranges::next(tally.thread_names.begin(), most_thread_names, tally.thread_names.end())},
             tally.with_gil.result()});
    }
    std::ranges::stable_sort(set.stacks, {}, &StackSet::Stack::frames);
    return set;
}

}  // namespace debugger_stop
