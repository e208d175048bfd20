#include "debugger_stop/formats/deadlock.hpp"

#include <algorithm>
#include <set>
#include <span>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t most_wait_lines = 40;
constexpr std::size_t most_operations_named = 3;
constexpr std::size_t most_cycles_named = 5;
constexpr std::size_t most_ranks_of_a_cycle = 12;
constexpr std::size_t most_ranks_drawn = 100;
constexpr std::size_t most_arrows_from_a_rank = 8;

/// A larger set is not repeated for each rank that waits for it.
constexpr std::size_t most_ranges_in_a_wait = 64;

template <typename Items>
auto at_most(const Items& items, std::size_t count) {
    return std::span(items).first(std::min(items.size(), count));
}

std::string agreeing(const RankSet& ranks, std::string_view singular, std::string_view plural) {
    return fmt::format("{} {}", ranks.described(), ranks.size() == 1 ? singular : plural);
}

/// "halo.c:41", or the function's name where there is no line.
std::string place_of(const Snapshot& snapshot, const RankActivity& activity) {
    const Frame& frame = snapshot.activities.places.at(activity.place);
    return frame.line > 0 ? fmt::format("{}:{}", file_name(frame.file), frame.line) : frame.function;
}

/// "MPI_Recv (halo.c:41)"
std::string call_at_place(const Snapshot& snapshot, const RankActivity& activity) {
    const std::string place = place_of(snapshot, activity);
    return place.empty() ? activity.call : fmt::format("{} ({})", activity.call, shortened(place, 100));
}

std::string in_communicator(const RankActivity& activity, const Operation& operation) {
    const std::string& name = activity.queues.communicator_of(operation).name;
    return name == "MPI_COMM_WORLD" ? "" : fmt::format(", in '{}'", name);
}

/// "tag 7", or nothing inside a collective.
std::string tag_of(const Operation& operation) {
    if (operation.kind == Operation::Kind::part_of_collective) return "";
    return operation.tag == Operation::any ? "any tag" : fmt::format("tag {}", operation.tag);
}

/// "rank 1, tag 7"
std::string counterpart_of(const RankActivity& activity, const Operation& operation) {
    const std::string peer = operation.peer >= 0                ? fmt::format("rank {}", operation.peer)
                             : operation.peer == Operation::any ? "any rank"
                                                                : "an unknown peer";
    const bool needs_direction = operation.queue == Queue::send && !activity.call.ends_with("end");
    const std::string tag = tag_of(operation);
    return fmt::format("{}{}{}{}{}", peer, needs_direction ? " to receive" : "",
                       tag.empty() ? "" : ", " + tag, in_communicator(activity, operation),
                       operation.is_matched ? ", under way" : "");
}

/// " for rank 1, tag 7; and rank 2, tag 7"
std::string object_of(const Waiter& waiter) {
    if (waiter.awaits_latecomers || waiter.is_collective()) {
        const std::string peers =
            waiter.shared_peers.empty() ? waiter.on().described() : waiter.shared_peers.front()->described();
        if (waiter.is_collective())
            return " for " + peers + in_communicator(*waiter.activity, *waiter.operations.front());
        return waiter.shared_peers.front()->empty() ? "" : " for " + peers;
    }
    const std::string_view joint = waiter.need == Wait::Need::all   ? "; and "
                                   : waiter.need == Wait::Need::any ? "; or "
                                                                    : "; or perhaps ";
    std::string text;
    for (const Operation* operation : at_most(waiter.operations, most_operations_named))
        text.append(text.empty() ? " for " : joint).append(counterpart_of(*waiter.activity, *operation));
    if (waiter.operations.size() > most_operations_named)
        text += fmt::format("{}{} more", joint, waiter.operations.size() - most_operations_named);
    return text;
}

RankSet ranks_in_cycles(const Diagnosis& diagnosis) {
    std::vector<RankSet::Range> ranks;
    for (const auto& cycle : diagnosis.cycles) {
        for (const Rank rank : cycle) ranks.push_back({rank, rank});
    }
    return RankSet(std::move(ranks));
}

/// The ranks that are in MPI: first those at the root of the trouble, then those that it holds up.
std::vector<const Waiter*> by_importance(const Diagnosis& diagnosis) {
    const RankSet in_cycles = ranks_in_cycles(diagnosis);
    std::vector<const Waiter*> waiters;
    for (const Waiter& waiter : diagnosis.waiters) {
        if (!waiter.activity->call.empty()) waiters.push_back(&waiter);
    }
    std::ranges::stable_sort(waiters, std::greater(), [&](const Waiter* waiter) {
        return std::pair(waiter->verdict, in_cycles.contains(waiter->activity->rank));
    });
    return waiters;
}

/// Those that were looked into or have exited, and `others`.
RankSet ranks_seen(const Snapshot& snapshot, const RankSet& others = {}) {
    RankSet seen;
    for (const RankActivity& activity : snapshot.activities.ranks) seen.insert(activity.rank);
    seen.insert(snapshot.exited);
    seen.insert(others);
    return seen;
}

/// What stands in the way of a verdict, with the ranks that it concerns.
std::map<std::string_view, RankSet> doubts_in(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    std::map<std::string_view, RankSet> doubts;
    for (const Waiter& waiter : diagnosis.waiters) {
        if (waiter.verdict != Verdict::unknown) continue;
        std::string_view doubt = waiter.doubt;
        if (doubt.empty() && waiter.need == Wait::Need::some && waiter.operations.size() > 1)
            doubt = "nothing tells which of several operations it waits for";
        if (doubt.empty() && waiter.need == Wait::Need::everyone && !snapshot.exited.empty())
            doubt = "it may be waiting for a rank that has exited";
        if (!doubt.empty()) doubts[doubt].insert(waiter.activity->rank);
    }
    const RankSet unseen = RankSet::first(snapshot.rank_count).without(ranks_seen(snapshot));
    if (diagnosis.verdict == Verdict::unknown && !unseen.empty()) doubts["it was not looked into"] = unseen;
    return doubts;
}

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

/// Ranks of which the same is to be said share a line.
std::string wait_lines(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    std::vector<std::string> order;
    std::map<std::string, std::vector<RankSet::Range>> ranks_by_text;
    std::size_t left_out = 0;
    for (const Waiter* waiter : by_importance(diagnosis)) {
        const std::string text = call_at_place(snapshot, *waiter->activity) + object_of(*waiter);
        if (!ranks_by_text.contains(text) && order.size() < most_wait_lines)
            order.push_back(ranks_by_text.try_emplace(text).first->first);
        if (const auto line = ranks_by_text.find(text); line != ranks_by_text.end()) {
            line->second.push_back({waiter->activity->rank, waiter->activity->rank});
        } else {
            ++left_out;
        }
    }
    std::string lines;
    for (const std::string& text : order)
        lines += fmt::format("  {} in {}\n", agreeing(RankSet(ranks_by_text[text]), "waits", "wait"),
                             printable(text));
    return left_out == 0 ? lines
                         : lines + fmt::format("  ... and {}; --format json lists all\n",
                                               counted(left_out, "more rank"));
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

std::string cycle_lines(const Diagnosis& diagnosis) {
    std::string lines;
    for (const auto& cycle : at_most(diagnosis.cycles, most_cycles_named)) {
        lines += "cycle:";
        for (const Rank rank : at_most(cycle, most_ranks_of_a_cycle)) lines += fmt::format(" {} ->", rank);
        if (cycle.size() > most_ranks_of_a_cycle)
            lines += fmt::format(" ({} more) ->", cycle.size() - most_ranks_of_a_cycle);
        lines += fmt::format(" {}\n", cycle.front());
    }
    if (diagnosis.cycles.size() > most_cycles_named)
        lines +=
            fmt::format("... and {}\n", counted(diagnosis.cycles.size() - most_cycles_named, "more cycle"));
    return lines;
}

}  // namespace

std::string deadlock_text(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    constexpr std::array colours{Colour::green, Colour::yellow, Colour::red};
    std::string text =
        paint(colours.at(static_cast<std::size_t>(diagnosis.verdict)), headline_of(snapshot, diagnosis)) +
        "\n";
    text += wait_lines(snapshot, diagnosis) + other_lines(snapshot) + cycle_lines(diagnosis);
    for (const auto& [doubt, ranks] : doubts_in(snapshot, diagnosis))
        text += fmt::format("unsure of {}: {}\n", ranks.described(), printable(doubt));
    return text;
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
                           fills.at(static_cast<std::size_t>(waiter->verdict)),
                           dot_string(call_at_place(snapshot, *waiter->activity)));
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
            wait["place"] = place_of(snapshot, activity);
            wait["verdict"] = name_of(waiter.verdict);
            add(wait);
        }
    });
}

}  // namespace debugger_stop
