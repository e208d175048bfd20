#include "debugger_stop/formats/run_outcomes.hpp"

#include <array>
#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/formats/tree_text.hpp"

namespace debugger_stop {
namespace {

std::string place_text(const RunOutcome& outcome) {
    const std::string own = shortened(describe(outcome.place), 300);
    if (outcome.place == Frame())
        return outcome.call.empty() ? "outside the program's own code" : "in " + outcome.call;
    return outcome.call.empty() ? "in " + own : fmt::format("in {}, called from {}", outcome.call, own);
}

std::string sentence_of(const RunOutcome& outcome) {
    const std::string place = place_text(outcome);
    switch (outcome.kind) {
        case RunOutcome::Kind::arrived: return "stopped " + place;
        case RunOutcome::Kind::failed:
            return fmt::format("got {} {}; stopped there, to die of it when continued", outcome.remark,
                               place);
        case RunOutcome::Kind::undecided:
            return fmt::format("stopped {}, where the condition has no value: {}", place, outcome.remark);
        default: return "not arrived; stopped " + place;
    }
}

}  // namespace

RankSet arrived_ranks(const Snapshot& snapshot) {
    RankUnion arrived;
    for (const auto& [outcome, ranks] : snapshot.run_outcomes) {
        if (outcome.kind == RunOutcome::Kind::arrived) arrived.add(ranks);
    }
    return arrived.result();
}

std::string run_outcomes_text(const Snapshot& snapshot,
                              const std::function<std::string(const Frame&)>& source_of) {
    constexpr std::size_t most_of_a_kind = 10;
    const auto line_for = [&](const RankSet& ranks, const std::string& sentence) {
        return fmt::format("{} of step {}: {}\n", ranks.described(), snapshot.name(), printable(sentence));
    };
    const auto are_of_a_kind = [](const RanksWithOutcome& one, const RanksWithOutcome& next) {
        return one.outcome.kind == next.outcome.kind;
    };
    std::string text;
    for (const auto kind : snapshot.run_outcomes | std::views::chunk_by(are_of_a_kind)) {
        for (const auto& [outcome, ranks] : kind | std::views::take(most_of_a_kind)) {
            text += line_for(ranks, sentence_of(outcome));
            if (const std::string source = source_of(outcome.place); !source.empty())
                text += paint(Colour::dim, fmt::format("{:>6}  {}", outcome.place.line,
                                                       printable(shortened(source, 200)))) +
                        '\n';
        }
        RankUnion rest;
        for (const RanksWithOutcome& part : kind | std::views::drop(most_of_a_kind)) rest.add(part.ranks);
        if (kind.size() > most_of_a_kind)
            text +=
                line_for(rest.result(), fmt::format("the same in {}; see sdebug stacks",
                                                    counted(kind.size() - most_of_a_kind, "other place")));
    }
    return snapshot.exited.empty() ? text : text + line_for(snapshot.exited, "exited");
}

std::string run_outcomes_json(const Snapshot& snapshot) {
    constexpr std::array names{"arrived", "failed", "undecided", "not arrived"};
    Json json = json_object(snapshot);
    json["arrived"] = arrived_ranks(snapshot).to_string();
    json["exited"] = snapshot.exited.to_string();
    Json& stops = json["stops"] = Json::array();
    for (const auto& [outcome, ranks] : snapshot.run_outcomes) {
        stops.push_back({{"ranks", ranks.to_string()},
                         {"outcome", names.at(std::to_underlying(outcome.kind))},
                         {"frame", outcome.place == Frame() ? Json() : to_json(outcome.place)},
                         {"call", text_or_null(outcome.call)},
                         {"reason", text_or_null(outcome.remark)}});
    }
    return to_text(json) + '\n';
}

}  // namespace debugger_stop
