#include "debugger_stop/formats/stacks.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "debugger_stop/analysis/pytorch_view.hpp"
#include "debugger_stop/analysis/stack_tree.hpp"
#include "debugger_stop/analysis/stragglers.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/formats/tree_text.hpp"
#include "debugger_stop/formats/values.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "shares.hpp"

namespace debugger_stop {
namespace {

std::string paint_part(TreeStyle::Part part, std::string_view text) {
    constexpr std::array colours{Colour::plain, Colour::dim, Colour::cyan, Colour::yellow};
    return paint(colours.at(std::to_underlying(part)), text);
}

std::uint32_t median_pause(const Snapshot& snapshot) {
    const auto& pauses = snapshot.sampling.pauses_in_microseconds;
    return pauses.empty() ? 0 : pauses[pauses.size() / 2];
}

std::uint32_t longest_pause(const Snapshot& snapshot) {
    return snapshot.sampling.pauses_in_microseconds.empty() ? 0
                                                            : snapshot.sampling.pauses_in_microseconds.back();
}

Json children_json(const StackTree& parent, const std::string& parents_nodes, const Snapshot& snapshot,
                   bool repeats_ranks) {
    Json children = Json::array();
    for (const StackTree& node : parent.children) {
        const std::string nodes = node.ranks == parent.ranks ? parents_nodes : snapshot.nodes_of(node.ranks);
        Json& json = children.emplace_back(to_json(*node.frame));
        if (repeats_ranks || parent.frame == nullptr || node.ranks != parent.ranks)
            json["ranks"] = node.ranks.to_string();
        for (const auto& [name, groups] : node.variables)
            json["variables"].push_back(
                {{"name", name}, {"text", values_in_one_line(groups)}, {"groups", to_json(groups)}});
        if (!node.workers.empty()) json["workers"] = node.workers_text();
        if (!node.has_main_thread && !node.thread_names.empty()) json["threads"] = node.thread_names;
        if (!node.with_gil.empty()) json["gil"] = node.with_gil.to_string();
        json["nodes"] = repeats_ranks ? nodes : shortened(nodes, 200);
        json["count"] = node.count;
        json["children"] = children_json(node, nodes, snapshot, repeats_ranks);
    }
    return children;
}

Json json_of(const Snapshot& snapshot, const StackSet& stacks, bool repeats_ranks) {
    const StackTree tree = StackTree::of(stacks);
    Json json = json_object(snapshot);
    json["pause_microseconds"] = {{"median", median_pause(snapshot)}, {"longest", longest_pause(snapshot)}};
    if (snapshot.sampling.samples > 1) {
        json["samples"] = snapshot.sampling.samples;
        json["stuck"] = tree.ranks.without(snapshot.sampling.moving).to_string();
        json["moving"] = snapshot.sampling.moving.to_string();
        json["stragglers"] = find_stragglers(snapshot.sampling.profiles).to_string();
    }
    for (const StackSet::Stack& stack : stacks.stacks) {
        if (const auto cause =
                stack.frames.empty() ? std::nullopt : stacks.frames[stack.frames.back()].crash_cause())
            json["crashes"].push_back({{"ranks", stack.ranks.to_string()}, {"cause", *cause}});
    }
    json["tree"] = children_json(tree, snapshot.nodes_of(tree.ranks), snapshot, repeats_ranks);
    return json;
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

std::string stacks_text(const Snapshot& snapshot, Threads wanted, bool is_full) {
    const ChosenThreads chosen = choose_threads(snapshot.stacks, wanted);
    const StackSet shown = is_full ? chosen.stacks : without_pytorch_insides(chosen.stacks);
    const StackTree tree = StackTree::of(shown);
    if (tree.ranks.empty()) return "";
    const TreeStyle style{[&](const RankSet& ranks) { return snapshot.nodes_of(ranks); }, paint_part};
    std::string text = paint(
        Colour::bold, fmt::format("{} of step {}", counted(tree.ranks.size(), "rank"), snapshot.name()));
    text += fmt::format(", {} (a rank was paused for {:.2f} ms, at most {:.2f} ms)\n",
                        counted((tree.count + chosen.left_out) / snapshot.sampling.samples, "thread"),
                        median_pause(snapshot) / 1000.0, longest_pause(snapshot) / 1000.0);
    for (const std::string& line : tree_lines(tree, style)) text += line + '\n';
    if (chosen.left_out > 0)
        text += paint(Colour::dim,
                      left_out_line(chosen, snapshot.sampling.samples) + "; --threads all shows them") +
                '\n';

    if (snapshot.sampling.samples > 1) {
        text += '\n';
        for (const auto& [ranks, verdict] : {std::pair(tree.ranks.without(snapshot.sampling.moving), "Stuck"),
                                             std::pair(snapshot.sampling.moving, "Moving")}) {
            if (!ranks.empty())
                text += fmt::format("{} over {} samples: {} on {}\n", verdict, snapshot.sampling.samples,
                                    ranks.described(), style.nodes_of(ranks));
        }
        const RankSet stragglers = find_stragglers(snapshot.sampling.profiles);
        text += fmt::format("Shares of time: {}\n", shares_of_time(snapshot.sampling.profiles, stragglers));
        if (!stragglers.empty())
            text += fmt::format("The others wait for {} on {}\n", stragglers.described(),
                                style.nodes_of(stragglers));
    } else if (const auto odd = odd_ranks_lines(snapshot.stacks, style); !odd.empty()) {
        text += "\nOdd ranks out:\n";
        for (const std::string& line : odd) text += "  " + line + '\n';
    }
    return text;
}

std::string stacks_json(const Snapshot& snapshot) {
    return to_text(json_of(snapshot, snapshot.stacks, true)) + '\n';
}

std::string stacks_dot(const Snapshot& snapshot) {
    const StackTree tree = StackTree::of(snapshot.stacks);
    std::string dot = fmt::format(
        "digraph stacks {{\n  node [shape=box, style=filled, fontname=\"sans-serif\"];\n  n0 [label=\"step "
        "{}\"];\n",
        snapshot.name());
    std::size_t last_id = 0;
    append_dot(tree, last_id, tree.ranks.size(), dot);
    return dot + "}\n";
}

std::string stacks_folded(const Snapshot& snapshot) {
    std::map<std::string, std::uint64_t> counts;
    for (const StackSet::Stack& stack : snapshot.stacks.stacks) {
        std::string path;
        for (const std::uint32_t frame : stack.frames) {
            path += (path.empty() ? "" : ";") +
                    replaced(printable(describe(snapshot.stacks.frames[frame])), ";", "\\x3b");
        }
        counts[path] += stack.count;
    }
    std::string text;
    for (const auto& [path, count] : counts) text += fmt::format("{} {}\n", path, count);
    return text;
}

Json tree_for_page(const Snapshot& snapshot, const StackSet& stacks, Threads wanted) {
    const ChosenThreads chosen = choose_threads(stacks, wanted);
    Json json = json_of(snapshot, chosen.stacks, false);
    json["notes"] = Json::array();
    if (chosen.left_out > 0) json["notes"].push_back(left_out_line(chosen, snapshot.sampling.samples));
    if (const Profiles& profiles = snapshot.sampling.profiles;
        snapshot.sampling.samples > 1 && !profiles.ranks.empty())
        json["notes"].push_back(shares_of_time(profiles, find_stragglers(profiles)));
    return json;
}

}  // namespace debugger_stop
