#include "debugger_stop/formats/tree_text.hpp"

#include <langinfo.h>

#include <algorithm>
#include <clocale>
#include <ranges>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/values.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

using Part = TreeStyle::Part;

std::string place_of(const Frame& frame) {
    return frame.line > 0 ? fmt::format("{}:{}", short_file_name(frame), frame.line)
                          : std::string(is_python(frame) ? short_file_name(frame) : file_name(frame.module));
}

std::string ranks_and_nodes(const RankSet& ranks, const std::string& workers, const TreeStyle& style) {
    const std::string list = workers.empty() ? ranks.abbreviated() : shortened(workers, 60);
    const std::string who =
        ranks.size() == 1 ? "rank " + list : fmt::format("{} ranks: {}", ranks.size(), list);
    return fmt::format("{} on {}", who, shortened(style.nodes_of(ranks), 60));
}

/// ", thread io", where threads with names part ways with others.
std::string threads_in(const StackTree& node, const StackTree& parent) {
    if (node.has_main_thread || node.thread_names.empty() ||
        (parent.frame != nullptr && !parent.has_main_thread && parent.thread_names == node.thread_names))
        return "";
    std::string names;
    for (const std::string& name : node.thread_names) names += (names.empty() ? "" : ", ") + name;
    return fmt::format(", thread{} {}", node.thread_names.size() > 1 ? "s" : "",
                       printable(shortened(names, 60)));
}

std::string gil_mark(const StackTree& node) {
    if (node.with_gil.empty()) return "";
    return node.with_gil == node.ranks ? ", holds the GIL"
                                       : ", holds the GIL in " + node.with_gil.described();
}

struct Branches {
    std::string inner;
    std::string last;
    std::string past_inner;
};

/// srun has not called setlocale, and we must not do it there.
Branches branches_for_the_locale() {
    const locale_t locale = newlocale(LC_CTYPE_MASK, "", nullptr);
    const bool is_utf8 = locale != nullptr && std::string_view(nl_langinfo_l(CODESET, locale)) == "UTF-8";
    if (locale != nullptr) freelocale(locale);
    return is_utf8 ? Branches{"├─ ", "└─ ", "│  "} : Branches{"|- ", "`- ", "|  "};
}

class TreePrinter {
public:
    TreePrinter(const TreeStyle& style, std::size_t rank_count) : style_(style), rank_count_(rank_count) {}

    void print_children(const StackTree& parent, const std::string& indent) {
        for (const StackTree& child : parent.children) {
            const bool is_last = &child == &parent.children.back();
            const Part part = child.ranks.size() * 2 < rank_count_ ? Part::odd_ranks : Part::ranks;
            lines.push_back(indent + (is_last ? branches_.last : branches_.inner) +
                            style_.paint(part, ranks_and_nodes(child.ranks, child.workers_text(), style_) +
                                                   threads_in(child, parent)));
            print_chain(child, indent + (is_last ? "   " : branches_.past_inner));
        }
    }

    std::vector<std::string> lines;

private:
    void print_chain(const StackTree& start, const std::string& indent) {
        const StackTree* node = &start;
        while (true) {
            const std::string place = printable(place_of(*node->frame));
            lines.push_back(
                indent + style_.paint(Part::function, printable(shortened(node->frame->function, 200))) +
                (place.empty() ? "" : style_.paint(Part::place, " (" + place + ")")) + gil_mark(*node));
            for (const auto& [name, groups] : node->variables)
                lines.push_back(fmt::format("{}    {} = {}", indent, printable(shortened(name, 100)),
                                            values_in_one_line(groups)));
            if (node->children.size() != 1 || node->children[0].ranks != node->ranks ||
                node->children[0].workers != node->workers)
                break;
            node = node->children.data();
        }
        print_children(*node, indent);
    }

    const TreeStyle& style_;
    std::size_t rank_count_;
    Branches branches_ = branches_for_the_locale();
};

/// The innermost frame, and the one that the user wrote if that is another.
std::string whereabouts(const StackSet& set, const StackSet::Stack& stack) {
    const std::vector<Frame> frames = set.frames_of(stack);
    if (const auto own = own_python_frame(frames)) {
        const auto callee = frames.back().function.starts_with("MPI_")
                                ? frames.end() - 1
                                : std::find_if_not(frames.begin() + static_cast<std::ptrdiff_t>(*own) + 1,
                                                   frames.end(), is_pytorch_wrapper);
        return callee == frames.end()
                   ? describe(frames[*own])
                   : fmt::format("{}, called from {}", callee->function, describe(frames[*own]));
    }

    const Frame& innermost = set.frames.at(stack.frames.back());
    const auto outermost_code =
        std::ranges::find_if(stack.frames, [&](std::uint32_t frame) { return set.frames[frame].line > 0; });
    if (outermost_code == stack.frames.end()) return describe(innermost);
    const auto own = std::ranges::find_if(std::views::reverse(stack.frames), [&](std::uint32_t frame) {
        return set.frames[frame].module == set.frames[*outermost_code].module;
    });
    if (own == stack.frames.rbegin()) return describe(innermost);
    return fmt::format("{}, called from {}", set.frames[*std::prev(own)].function,
                       describe(set.frames[*own]));
}

}  // namespace

std::string describe(const Frame& frame) {
    const std::string place = place_of(frame);
    return place.empty() ? frame.function : fmt::format("{} ({})", frame.function, place);
}

std::string describe_with_arguments(Frame frame) {
    std::string list;
    for (const auto& [name, value, depth, is_argument] :
         frame.variables | std::views::filter(&FrameVariable::is_argument))
        list += fmt::format("{}{}={}", list.empty() ? "" : ", ", name,
                            value.kind == ValueText::Kind::unavailable ? "<" + value.text + ">" : value.text);
    frame.function = shortened(frame.function, 200) + (list.empty() ? "" : " (" + shortened(list, 200) + ")");
    return describe(frame);
}

std::vector<std::string> tree_lines(const StackTree& tree, const TreeStyle& style) {
    TreePrinter printer(style, tree.ranks.size());
    printer.print_children(tree, "");
    return printer.lines;
}

std::vector<std::string> odd_ranks_lines(const StackSet& set, const TreeStyle& style) {
    constexpr std::size_t most_lines = 5;
    std::map<std::string, RankSet> by_place;
    RankSet all;
    for (const StackSet::Stack& stack : set.stacks) {
        // Python starts processes of its own beside a rank, such as a DataLoader's workers.
        const auto is_pythons = [&](std::uint32_t frame) {
            return is_python(set.frames[frame]) && set.frames[frame].file.contains("/multiprocessing/");
        };
        if (!stack.is_main_thread || stack.frames.empty() ||
            (!stack.workers.empty() && std::ranges::any_of(stack.frames, is_pythons)))
            continue;
        by_place[whereabouts(set, stack)].insert(stack.ranks);
        all.insert(stack.ranks);
    }
    std::vector<std::pair<std::string, RankSet>> places(by_place.begin(), by_place.end());
    std::ranges::stable_sort(places, {}, [](const auto& place) { return place.second.size(); });
    if (places.empty() || places.back().second.size() * 2 <= all.size()) return {};

    std::vector<std::string> lines;
    for (const auto& [place, ranks] : places) {
        if (ranks.size() * 2 >= all.size() || lines.size() == most_lines) break;
        lines.push_back(fmt::format("{}, in {}",
                                    style.paint(Part::odd_ranks, ranks_and_nodes(ranks, "", style)),
                                    printable(shortened(place, 300))));
    }
    return lines;
}

std::string left_out_line(const ChosenThreads& chosen, unsigned samples) {
    if (chosen.left_out == 0) return "";
    const std::uint64_t count = (chosen.left_out + samples - 1) / samples;
    std::string owners;
    for (const std::string& owner : chosen.owners) owners += (owners.empty() ? "" : ", ") + owner;
    return owners.empty() ? fmt::format("not shown: {}", counted(count, "other thread"))
                          : fmt::format("not shown: {} ({})", counted(count, "idle thread"),
                                        printable(shortened(owners, 100)));
}

}  // namespace debugger_stop
