#include "debugger_stop/formats/values.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/analysis/value_fold.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/formats/tree_text.hpp"

namespace debugger_stop {
namespace {

/// A list that has been cut short no longer says how many there are.
std::string with_count(const RankSet& ranks) {
    const std::string text = ranks.described();
    return text.ends_with("...") ? fmt::format("{} ({})", text, ranks.size()) : text;
}

/// Ranks that run are seldom on the same line, so those of one function are named together.
std::vector<RanksAtFrame> by_function(const std::vector<RanksAtFrame>& frames) {
    std::vector<RanksAtFrame> functions;
    for (const auto& [frame, ranks] : frames) {
        const auto known = std::ranges::find_if(functions, [&](const RanksAtFrame& other) {
            return other.frame.function == frame.function && other.frame.module == frame.module;
        });
        if (known == functions.end()) {
            functions.push_back({frame, ranks});
        } else {
            known->frame.line = 0;
            known->ranks.insert(ranks);
        }
    }
    return functions;
}

std::string frame_text(const Frame& frame) {
    return printable(
        shortened(frame.line > 0 || frame.file.empty()
                      ? describe(frame)
                      : fmt::format("{} ({}, on several lines)", frame.function, file_name(frame.file)),
                  300));
}

std::string text_of(const ExpressionValues& values) {
    constexpr std::size_t most_listed = 8;
    constexpr std::size_t most_frames = 4;
    const std::vector<RanksAtFrame> frames = by_function(values.frames);
    std::string text = paint(Colour::bold, printable(values.expression));
    text += frames.size() == 1 ? ", in " + frame_text(frames.front().frame) + '\n' : "\n";

    const std::vector<FoldedValue> rows = fold_values(values.groups, most_listed);
    std::size_t width = 0;
    for (const FoldedValue& row : rows) width = std::max(width, with_count(row.ranks).size());
    for (const auto& [ranks, value, is_odd] : rows)
        text += paint(is_odd ? Colour::yellow : Colour::plain,
                      fmt::format("  {:<{}}   {}", with_count(ranks), width, printable(value))) +
                '\n';
    for (const auto& [frame, ranks] : frames | std::views::take(frames.size() > 1 ? most_frames : 0))
        text += paint(Colour::dim, fmt::format("  in {} on {}", frame_text(frame), with_count(ranks))) + '\n';
    if (frames.size() > most_frames)
        text += paint(Colour::dim,
                      fmt::format("  and in {} more", counted(frames.size() - most_frames, "function"))) +
                '\n';
    return text;
}

}  // namespace

std::string values_text(const Snapshot& snapshot) {
    std::string text;
    for (const ExpressionValues& values : snapshot.values) {
        if (!values.groups.empty()) text += text_of(values);
    }
    return text;
}

std::string values_json(const Snapshot& snapshot) {
    Json json = json_object(snapshot);
    Json& all = json["values"] = Json::array();
    for (const ExpressionValues& values : snapshot.values) {
        Json frames = Json::array();
        for (const auto& [frame, ranks] : values.frames)
            frames.emplace_back(to_json(frame))["ranks"] = ranks.to_string();
        all.push_back({{"expression", values.expression},
                       {"groups", to_json(values.groups)},
                       {"frames", std::move(frames)}});
    }
    return to_text(json) + '\n';
}

std::string values_in_one_line(std::span<const ValueGroup> groups) {
    constexpr std::size_t most_listed = 2;
    const std::vector<FoldedValue> rows = fold_values(groups, most_listed);
    std::string text;
    for (const FoldedValue& row : rows)
        text += (text.empty() ? "" : "; ") + printable(row.text) +
                (rows.size() > 1 ? " on " + row.ranks.described() : "");
    return text;
}

}  // namespace debugger_stop
