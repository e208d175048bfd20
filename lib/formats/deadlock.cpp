#include "debugger_stop/formats/deadlock.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"
#include "waits.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t most_wait_lines = 40;
constexpr std::size_t most_ranks_drawn = 100;
constexpr std::size_t most_arrows_from_a_rank = 8;

/// A larger set is not repeated for each rank that waits for it.
constexpr std::size_t most_ranges_in_a_wait = 64;

std::string headline_of(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    const std::string step = "step " + snapshot.name();
    if (diagnosis.verdict == Verdict::deadlock)
        return fmt::format("deadlock in {}: {} for ever", step,
                           agreeing(diagnosis.deadlocked, "waits", "wait"));
    const RankSet asked = ranks_seen(snapshot, snapshot.missing.ranks());
    const std::string scope =
        asked.size() < snapshot.rank_count ? fmt::format("{} of {}", asked.described(), step) : step;
    return (diagnosis.verdict == Verdict::none ? "no deadlock in "
                                               : "unknown whether there is a deadlock in ") +
           scope;
}

/// The ranks that are not waiting, and why.
std::string other_lines(const Snapshot& snapshot) {
    RankSet stopped;
    RankSet going_on;
    for (const RankActivity& activity : snapshot.activities.ranks) {
        if (activity.is_stopped) stopped.insert(activity.rank);
        if (!activity.is_stopped && activity.call.empty() && activity.doubt.empty())
            going_on.insert(activity.rank);
    }
    const RankSet& exited = snapshot.exited;
    std::string lines;
    if (!exited.empty()) lines += fmt::format("  {} exited\n", agreeing(exited, "has", "have"));
    if (!stopped.empty()) lines += fmt::format("  {} stopped\n", agreeing(stopped, "is", "are"));
    if (!going_on.empty()) lines += fmt::format("  {} running\n", agreeing(going_on, "is", "are"));
    return lines;
}

}  // namespace

std::string deadlock_text(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    constexpr std::array colours{Colour::green, Colour::yellow, Colour::red};
    std::string text =
        paint(colours.at(std::to_underlying(diagnosis.verdict)), headline_of(snapshot, diagnosis)) + "\n";
    return text + mismatch_lines(snapshot, diagnosis) +
           wait_lines(snapshot, by_importance(diagnosis), most_wait_lines, "--format json lists all") +
           other_lines(snapshot) + cycle_lines(diagnosis) + doubt_lines(snapshot, diagnosis);
}

std::string deadlock_dot(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    std::set<std::pair<Rank, Rank>> cycle_arrows;
    for (const auto& cycle : diagnosis.cycles) {
        for (std::size_t i = 0; i < cycle.size(); ++i)
            cycle_arrows.emplace(cycle[i], cycle[(i + 1) % cycle.size()]);
    }
    const std::vector<const Waiter*> waiters = by_importance(diagnosis);
    const std::string left_out =
        waiters.size() > most_ranks_drawn ? fmt::format("; only {} are drawn", most_ranks_drawn) : "";
    std::string dot = fmt::format(
        "digraph waits {{\n  label={};\n  labelloc=t;\n  node [shape=box, style=filled, fillcolor=white, "
        "fontname=\"sans-serif\"];\n",
        dot_string(headline_of(snapshot, diagnosis) + left_out));
    for (const Waiter* waiter : at_most(waiters, most_ranks_drawn)) {
        constexpr std::array fills{"white", "khaki", "lightpink"};
        const Rank rank = waiter->activity->rank;
        dot += fmt::format("  \"rank {}\" [fillcolor={}, label=\"\\N\\n\" + {}];\n", rank,
                           fills.at(std::to_underlying(waiter->verdict)),
                           dot_string(call_at_place(waiter->activity->call,
                                                    snapshot.activities.places.at(waiter->activity->place))));
        const RankSet on = waiter->on();
        if (on.size() > most_arrows_from_a_rank)
            dot += fmt::format("  \"rank {}\" -> \"{}\";\n", rank, on.described());
        const auto in_cycle = cycle_arrows.lower_bound({rank, 0});
        std::vector<Rank> targets =
            on.size() <= most_arrows_from_a_rank ? on.to_vector() : std::vector<Rank>();
        if (targets.empty() && in_cycle != cycle_arrows.end() && in_cycle->first == rank)
            targets = {in_cycle->second};
        const std::string label = waiter->operations.size() == 1 ? tag_of(*waiter->operations.front()) : "";
        for (const Rank target : targets) {
            dot += fmt::format(
                "  \"rank {}\" -> \"rank {}\" [label=\"{}\", style={}{}];\n", rank, target, label,
                waiter->need == Wait::Need::all || waiter->awaits_latecomers || on.size() == 1 ? "solid"
                                                                                               : "dashed",
                cycle_arrows.contains({rank, target}) ? ", color=red, penwidth=2" : "");
            if (snapshot.exited.contains(target))
                dot += fmt::format("  \"rank {}\" [fillcolor=lightgrey, label=\"\\N\\nexited\"];\n", target);
        }
    }
    return dot + "}\n";
}

std::string deadlock_json(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    Json json = json_object(snapshot);
    json["verdict"] = name_of(diagnosis.verdict);
    json["exited"] = snapshot.exited.to_string();
    json["cycles"] = diagnosis.cycles;
    json["doubts"] = Json::array();
    for (const auto& [doubt, ranks] : doubts_in(snapshot, diagnosis))
        json["doubts"].push_back({{"ranks", ranks.to_string()}, {"reason", doubt}});

    for (const CollectiveMismatch* mismatch : diagnosis.mismatches) {
        Json calls;
        for (const auto& [call, ranks] : mismatch->groups)
            calls.push_back({{"ranks", ranks.to_string()},
                             {"call", call.function},
                             {"root", call.root >= 0 ? Json(call.root) : Json()},
                             {"data", text_or_null(call.data)}});
        json["mismatches"].push_back(
            {{"communicator", mismatch->communicator}, {"number", mismatch->number}, {"calls", calls}});
    }

    std::map<const RankSet*, std::size_t> numbers;
    for (const auto& set : diagnosis.shared_sets) {
        if (set->ranges().size() <= most_ranges_in_a_wait) continue;
        numbers.emplace(set.get(), numbers.size());
        json["sets"].push_back(set->to_string());
    }
    return to_text(json, "waits", [&](const AddItem& add) {
        for (const Waiter& waiter : diagnosis.waiters) {
            const RankActivity& activity = *waiter.activity;
            if (activity.call.empty()) continue;
            Json wait;
            wait["rank"] = activity.rank;
            wait["call"] = activity.call;
            wait["on"] = waiter.on(most_ranges_in_a_wait).to_string();
            for (const RankSet* set : waiter.shared_peers) {
                if (numbers.contains(set)) wait["on_sets"].push_back(numbers[set]);
            }
            wait["place"] = short_place(snapshot.activities.places.at(activity.place));
            wait["verdict"] = name_of(waiter.verdict);
            add(wait);
        }
    });
}

}  // namespace debugger_stop
