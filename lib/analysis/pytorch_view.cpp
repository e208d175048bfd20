#include "debugger_stop/analysis/pytorch_view.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

/// Whether it may be part of a passage through PyTorch.
bool is_frameworks(const Frame& frame) {
    if (is_python(frame)) return author_of(frame) == Author::framework;
    return is_pytorch_library(frame.module) ||
           (is_run_time_library(frame.module) && !frame.function.starts_with("MPI_"));
}

void append_passage(std::span<const Frame> passage, bool is_innermost, std::vector<Frame>& shown) {
    if (std::ranges::none_of(passage, is_in_pytorch)) return shown.append_range(passage);
    const auto entry = std::ranges::find_if_not(passage, is_pytorch_wrapper);
    if (entry != passage.end() && is_python(*entry)) shown.push_back(*entry);
    if (!is_innermost) return;

    const auto tail = std::ranges::find_last_if(
        passage, [](const Frame& frame) { return is_python(frame) || is_in_pytorch(frame); });
    if (!is_python(tail.front())) shown.push_back(tail.front());
    const auto blocking = std::ranges::find_if(tail, is_c_library, &Frame::module);
    if (blocking != tail.end()) {
        shown.push_back(*blocking);
    } else if (tail.size() > 1) {
        shown.push_back(tail[1]);
    }
}

std::vector<Frame> shorten(std::span<const Frame> stack) {
    std::vector<Frame> shown;
    if (const auto loop = std::ranges::find_if(stack, is_data_loader_worker); loop != stack.end()) {
        if (is_idle_data_loader_worker(stack)) return {{"[idle DataLoader worker]"}};
        shown.push_back({"[DataLoader worker]"});
        stack = {loop, stack.end()};
    }
    const auto belong_together = [](const Frame& one, const Frame& next) {
        return is_frameworks(one) && is_frameworks(next);
    };
    for (const auto passage : stack | std::views::chunk_by(belong_together))
        append_passage(passage, passage.end() == stack.end(), shown);
    return shown;
}

}  // namespace

StackSet without_pytorch_insides(const StackSet& all) {
    if (std::ranges::none_of(all.frames, is_in_pytorch)) return all;
    StackSet view;
    std::vector<StackSet::Stack> of_workers;
    for (StackSet::Stack stack : all.stacks) {
        const std::vector<Frame> frames = all.frames_of(stack);
        stack.frames.clear();
        for (Frame& frame : shorten(frames)) {
            stack.frames.push_back(static_cast<std::uint32_t>(view.frames.size()));
            view.frames.push_back(std::move(frame));
        }
        const bool is_workers = !stack.workers.empty() && std::ranges::any_of(frames, is_data_loader_worker);
        (is_workers ? of_workers : view.stacks).push_back(std::move(stack));
    }

    // After several samples a rank has several stacks, and the workers stay apart.
    const auto is_ranks_own = [](const StackSet::Stack& stack) {
        return stack.is_main_thread && stack.workers.empty();
    };
    const auto parents = view.stacks | std::views::filter(is_ranks_own) | std::ranges::to<std::vector>();
    RankUnion with_stacks;
    std::uint64_t samples = 0;
    for (const StackSet::Stack& parent : parents) {
        with_stacks.add(parent.ranks);
        samples += parent.count;
    }
    const RankSet placed = samples == with_stacks.result().size() ? with_stacks.result() : RankSet();
    for (const StackSet::Stack& stack : of_workers) {
        if (!stack.ranks.without(placed).empty()) {
            view.stacks.push_back(stack);
            continue;
        }
        for (const StackSet::Stack& parent : parents) {
            if (!parent.ranks.overlaps(stack.ranks)) continue;
            std::vector<std::uint32_t>& frames =
                view.stacks.emplace_back(stack.part_for(parent.ranks)).frames;
            frames.insert_range(frames.begin(), parent.frames);
        }
    }
    StackMerger merger;
    merger.add(view);
    return merger.result();
}

std::vector<Frame> without_pytorch_wrappers(std::vector<Frame> stack) {
    if (const auto loop = std::ranges::find_if(stack, is_data_loader_worker); loop != stack.end())
        stack.erase(stack.begin(), loop);
    std::erase_if(stack, is_pytorch_wrapper);
    return stack;
}

}  // namespace debugger_stop
