#include "debugger_stop/formats/stacks.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "stack_page.hpp"

namespace debugger_stop {
namespace {

std::string replaced(std::string_view text, std::string_view old, std::string_view replacement) {
    std::string result;
    for (std::size_t at = 0; (at = text.find(old)) != std::string_view::npos;
         text.remove_prefix(at + old.size())) {
        result.append(text.substr(0, at)).append(replacement);
    }
    return result.append(text);
}

std::string paint_part(TreeStyle::Part part, std::string_view text) {
    constexpr std::array colours{Colour::plain, Colour::dim, Colour::cyan, Colour::yellow};
    return paint(colours.at(static_cast<std::size_t>(part)), text);
}

std::uint32_t median_pause(const StackReport& report) {
    const auto& pauses = report.pauses_in_microseconds;
    return pauses.empty() ? 0 : pauses[pauses.size() / 2];
}

std::uint32_t longest_pause(const StackReport& report) {
    return report.pauses_in_microseconds.empty() ? 0 : report.pauses_in_microseconds.back();
}

void append_json(const StackTree& parent, const NodeMap& nodes, const std::string& parents_nodes,
                 std::string& json) {
    const auto text_or_null = [](const std::string& text) {
        return text.empty() ? "null" : json_string(text);
    };
    json += '[';
    for (const StackTree& node : parent.children) {
        const std::string its_nodes = node.ranks == parent.ranks ? parents_nodes : nodes.nodes_of(node.ranks);
        const Frame& frame = *node.frame;
        json += fmt::format(
            R"({}{{"function": {}, "file": {}, "line": {}, "module": {}, "ranks": "{}", {}"nodes": {}, "count": {}, "children": )",
            &node == parent.children.data() ? "\n" : ",\n", json_string(frame.function),
            text_or_null(frame.file), frame.line > 0 ? std::to_string(frame.line) : "null",
            text_or_null(frame.module), node.ranks.to_string(),
            node.workers.empty() ? "" : fmt::format(R"("workers": "{}", )", node.workers_text()),
            json_string(its_nodes), node.count);
        append_json(node, nodes, its_nodes, json);
        json += '}';
    }
    json += ']';
}

void append_dot(const StackTree& parent, std::size_t& last_id, std::size_t rank_count, std::string& dot) {
    const std::size_t parent_id = last_id;
    for (const StackTree& node : parent.children) {
        const bool is_odd = node.ranks.size() * 2 < rank_count;
        dot += fmt::format("  n{} [label={}, fillcolor=\"{}\"];\n", ++last_id,
                           dot_string(describe(*node.frame)), is_odd ? "#ffd98a" : "#dbe9f6");
        const bool parts_ways = parent.frame == nullptr || node.ranks != parent.ranks;
        dot += fmt::format(
            "  n{} -> n{} [label={}];\n", parent_id, last_id,
            dot_string(parts_ways ? fmt::format(" {}: {}", node.ranks.size(), node.ranks.abbreviated())
                                  : ""));
        append_dot(node, last_id, rank_count, dot);
    }
}

}  // namespace

std::string NodeMap::nodes_of(const RankSet& ranks) const {
    std::vector<std::string> names;
    for (const auto& [node, its_ranks] : nodes_) {
        if (its_ranks.overlaps(ranks)) names.push_back(node);
    }
    return slurm::fold_hosts(names);
}

std::string as_text(const StackReport& report) {
    const StackTree tree = StackTree::of(report.set);
    if (tree.ranks.empty()) return "";
    const TreeStyle style{[&](const RankSet& ranks) { return report.nodes.nodes_of(ranks); }, paint_part};
    std::string text = paint(Colour::bold, fmt::format("{} of step {}", counted(tree.ranks.size(), "rank"),
                                                       to_string(report.step)));
    text += fmt::format(", {} (a rank was paused for {:.2f} ms, at most {:.2f} ms)\n",
                        counted(tree.count / report.samples, "thread"), median_pause(report) / 1000.0,
                        longest_pause(report) / 1000.0);
    for (const std::string& line : tree_lines(tree, style)) text += line + '\n';

    if (report.samples > 1) {
        text += '\n';
        for (const auto& [ranks, verdict] :
             {std::pair(tree.ranks.without(report.moving), "Stuck"), std::pair(report.moving, "Moving")}) {
            if (!ranks.empty())
                text += fmt::format("{} over {} samples: {} on {}\n", verdict, report.samples,
                                    ranks.described(), style.nodes_of(ranks));
        }
    } else if (const auto odd = odd_ranks_lines(report.set, style); !odd.empty()) {
        text += "\nOdd ranks out:\n";
        for (const std::string& line : odd) text += "  " + line + '\n';
    }
    return text;
}

std::string as_json(const StackReport& report) {
    const StackTree tree = StackTree::of(report.set);
    std::string json = json_opening(report.step, report.missing);
    json += fmt::format(R"(, "pause_microseconds": {{"median": {}, "longest": {}}})", median_pause(report),
                        longest_pause(report));
    if (report.samples > 1) {
        json += fmt::format(R"(, "samples": {}, "stuck": "{}", "moving": "{}")", report.samples,
                            tree.ranks.without(report.moving).to_string(), report.moving.to_string());
    }
    json += R"(, "tree": )";
    append_json(tree, report.nodes, report.nodes.nodes_of(tree.ranks), json);
    return json + "}\n";
}

std::string as_dot(const StackReport& report) {
    const StackTree tree = StackTree::of(report.set);
    std::string dot = fmt::format(
        "digraph stacks {{\n  node [shape=box, style=filled, fontname=\"sans-serif\"];\n  n0 [label=\"step "
        "{}\"];\n",
        to_string(report.step));
    std::size_t last_id = 0;
    append_dot(tree, last_id, tree.ranks.size(), dot);
    return dot + "}\n";
}

std::string as_folded(const StackReport& report) {
    std::map<std::string, std::uint64_t> counts;
    for (const StackSet::Stack& stack : report.set.stacks) {
        std::string path;
        for (const std::uint32_t frame : stack.frames) {
            path += (path.empty() ? "" : ";") +
                    replaced(printable(describe(report.set.frames[frame])), ";", "\\x3b");
        }
        counts[path] += stack.count;
    }
    std::string text;
    for (const auto& [path, count] : counts) text += fmt::format("{} {}\n", path, count);
    return text;
}

std::string as_html(const StackReport& report) {
    // Inside a script element, only "<" can end the data.
    return replaced(stack_page, "REPORT_GOES_HERE", replaced(as_json(report), "<", "\\u003c"));
}

}  // namespace debugger_stop
