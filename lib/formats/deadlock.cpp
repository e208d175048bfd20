#include "debugger_stop/formats/deadlock.hpp"

#include <algorithm>
#include <set>
#include <span>

#include <fmt/core.h>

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

template <typename Items>
auto at_most(const Items& items, std::size_t count) {
    return std::span(items).first(std::min(items.size(), count));
}

std::string agreeing(const RankSet& ranks, std::string_view singular, std::string_view plural) {
    return fmt::format("{} {}", ranks.described(), ranks.size() == 1 ? singular : plural);
}

/// "MPI_Recv (halo.c:41)"
std::string call_at_place(const RankActivity& look) {
    return look.place.empty() ? look.call : fmt::format("{} ({})", look.call, shortened(look.place, 100));
}

std::string in_communicator(const RankActivity& look, const Operation& operation) {
    const std::string& name = look.queues.communicator_of(operation).name;
    return name == "MPI_COMM_WORLD" ? "" : fmt::format(", in '{}'", name);
}

/// "tag 7", or nothing inside a collective.
std::string tag_of(const Operation& operation) {
    if (operation.kind == Operation::Kind::part_of_collective) return "";
    return operation.tag == Operation::any ? "any tag" : fmt::format("tag {}", operation.tag);
}

/// "rank 1, tag 7"
std::string counterpart_of(const RankActivity& look, const Operation& operation) {
    const std::string peer = operation.peer >= 0                ? fmt::format("rank {}", operation.peer)
                             : operation.peer == Operation::any ? "any rank"
                                                                : "an unknown peer";
    const bool needs_direction = operation.queue == Queue::send && !look.call.ends_with("end");
    const std::string tag = tag_of(operation);
    return fmt::format("{}{}{}{}{}", peer, needs_direction ? " to receive" : "",
                       tag.empty() ? "" : ", " + tag, in_communicator(look, operation),
                       operation.is_matched ? ", under way" : "");
}

/// " for rank 1, tag 7; and rank 2, tag 7"
std::string object_of(const Waiter& waiter) {
    if (waiter.is_collective())
        return fmt::format(" for {}{}",
                           waiter.latecomers ? waiter.latecomers->described() : waiter.on().described(),
                           in_communicator(*waiter.look, *waiter.operations.front()));
    if (waiter.latecomers) return waiter.latecomers->empty() ? "" : " for " + waiter.latecomers->described();
    const std::string_view joint = waiter.need == Wait::Need::all   ? "; and "
                                   : waiter.need == Wait::Need::any ? "; or "
                                                                    : "; or perhaps ";
    std::string text;
    for (const Operation* operation : at_most(waiter.operations, most_operations_named))
        text.append(text.empty() ? " for " : joint).append(counterpart_of(*waiter.look, *operation));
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
std::vector<const Waiter*> by_importance(const DeadlockReport& report) {
    const RankSet in_cycles = ranks_in_cycles(report.diagnosis);
    std::vector<const Waiter*> waiters;
    for (const Waiter& waiter : report.diagnosis.waiters) {
        if (!waiter.look->call.empty()) waiters.push_back(&waiter);
    }
    std::ranges::stable_sort(waiters, std::greater(), [&](const Waiter* waiter) {
        return std::pair(waiter->verdict, in_cycles.contains(waiter->look->rank));
    });
    return waiters;
}

/// Those that were looked into or have exited, and `others`.
RankSet ranks_seen(const Evidence& evidence, const RankSet& others = {}) {
    RankSet seen;
    for (const RankActivity& look : evidence.looks) seen.insert(look.rank);
    seen.insert(evidence.exited);
    seen.insert(others);
    return seen;
}

/// What stands in the way of a verdict, with the ranks that it concerns.
std::map<std::string_view, RankSet> doubts_in(const DeadlockReport& report) {
    std::map<std::string_view, RankSet> doubts;
    for (const Waiter& waiter : report.diagnosis.waiters) {
        if (waiter.verdict != Verdict::unknown) continue;
        std::string_view doubt = waiter.doubt;
        if (doubt.empty() && waiter.need == Wait::Need::some && waiter.operations.size() > 1)
            doubt = "nothing tells which of several operations it waits for";
        if (doubt.empty() && waiter.need == Wait::Need::everyone && !report.evidence.exited.empty())
            doubt = "it may be waiting for a rank that has exited";
        if (!doubt.empty()) doubts[doubt].insert(waiter.look->rank);
    }
    const RankSet unseen = RankSet::first(report.evidence.rank_count).without(ranks_seen(report.evidence));
    if (report.diagnosis.verdict == Verdict::unknown && !unseen.empty())
        doubts["it was not looked into"] = unseen;
    return doubts;
}

std::string headline_of(const DeadlockReport& report) {
    const std::string step = "step " + to_string(report.step);
    if (report.diagnosis.verdict == Verdict::deadlock)
        return fmt::format("deadlock in {}: {} for ever", step,
                           agreeing(report.diagnosis.deadlocked, "waits", "wait"));
    const RankSet asked = ranks_seen(report.evidence, report.evidence.unread);
    const std::string scope =
        asked.size() < report.evidence.rank_count ? fmt::format("{} of {}", asked.described(), step) : step;
    return (report.diagnosis.verdict == Verdict::none ? "no deadlock in "
                                                      : "unknown whether there is a deadlock in ") +
           scope;
}

/// Ranks of which the same is to be said share a line.
std::string wait_lines(const DeadlockReport& report) {
    std::vector<std::string> order;
    std::map<std::string, std::vector<RankSet::Range>> ranks_by_text;
    std::size_t left_out = 0;
    for (const Waiter* waiter : by_importance(report)) {
        const std::string text = call_at_place(*waiter->look) + object_of(*waiter);
        if (!ranks_by_text.contains(text) && order.size() < most_wait_lines)
            order.push_back(ranks_by_text.try_emplace(text).first->first);
        if (const auto line = ranks_by_text.find(text); line != ranks_by_text.end()) {
            line->second.push_back({waiter->look->rank, waiter->look->rank});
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
std::string other_lines(const DeadlockReport& report) {
    RankSet stopped;
    RankSet going_on;
    for (const RankActivity& look : report.evidence.looks) {
        if (look.is_stopped) stopped.insert(look.rank);
        if (!look.is_stopped && look.call.empty() && look.doubt.empty()) going_on.insert(look.rank);
    }
    const RankSet& exited = report.evidence.exited;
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

std::string as_text(const DeadlockReport& report) {
    constexpr std::array colours{Colour::green, Colour::yellow, Colour::red};
    std::string text =
        paint(colours.at(static_cast<std::size_t>(report.diagnosis.verdict)), headline_of(report)) + "\n";
    text += wait_lines(report) + other_lines(report) + cycle_lines(report.diagnosis);
    for (const auto& [doubt, ranks] : doubts_in(report))
        text += fmt::format("unsure of {}: {}\n", ranks.described(), printable(doubt));
    return text;
}

std::string as_dot(const DeadlockReport& report) {
    std::set<std::pair<Rank, Rank>> cycle_arrows;
    for (const auto& cycle : report.diagnosis.cycles) {
        for (std::size_t i = 0; i < cycle.size(); ++i)
            cycle_arrows.emplace(cycle[i], cycle[(i + 1) % cycle.size()]);
    }
    const std::vector<const Waiter*> waiters = by_importance(report);
    const std::string left_out =
        waiters.size() > most_ranks_drawn ? fmt::format("; only {} are drawn", most_ranks_drawn) : "";
    std::string dot = fmt::format(
        "digraph waits {{\n  label={};\n  labelloc=t;\n  node [shape=box, style=filled, fillcolor=white, "
        "fontname=\"sans-serif\"];\n",
        dot_string(headline_of(report) + left_out));
    for (const Waiter* waiter : at_most(waiters, most_ranks_drawn)) {
        constexpr std::array fills{"white", "khaki", "lightpink"};
        const Rank rank = waiter->look->rank;
        dot += fmt::format("  \"rank {}\" [fillcolor={}, label=\"\\N\\n\" + {}];\n", rank,
                           fills.at(static_cast<std::size_t>(waiter->verdict)),
                           dot_string(call_at_place(*waiter->look)));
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
                waiter->need == Wait::Need::all || waiter->latecomers || on.size() == 1 ? "solid" : "dashed",
                cycle_arrows.contains({rank, target}) ? ", color=red, penwidth=2" : "");
            if (report.evidence.exited.contains(target))
                dot += fmt::format("  \"rank {}\" [fillcolor=lightgrey, label=\"\\N\\nexited\"];\n", target);
        }
    }
    return dot + "}\n";
}

std::string as_json(const DeadlockReport& report) {
    const Diagnosis& diagnosis = report.diagnosis;
    std::string json = fmt::format(R"({}, "verdict": "{}", "exited": "{}", "cycles": [)",
                                   json_opening(report.step, report.missing), name_of(diagnosis.verdict),
                                   report.evidence.exited.to_string());
    const auto comma = [&] { return json.back() == '[' ? "" : ", "; };
    for (const auto& cycle : diagnosis.cycles) {
        json.append(comma()).append("[");
        for (const Rank rank : cycle) json += fmt::format("{}{}", comma(), rank);
        json += ']';
    }
    json += "],\n \"doubts\": [";
    for (const auto& [doubt, ranks] : doubts_in(report))
        json += fmt::format(R"({}{{"ranks": "{}", "reason": {}}})", comma(), ranks.to_string(),
                            json_string(doubt));
    json += "],\n \"waits\": [";
    for (const Waiter& waiter : diagnosis.waiters) {
        const RankActivity& look = *waiter.look;
        if (look.call.empty()) continue;
        json += fmt::format(R"({}{{"rank": {}, "call": {}, "on": "{}", "place": {}, "verdict": "{}"}})",
                            json.back() == '[' ? "\n  " : ",\n  ", look.rank, json_string(look.call),
                            waiter.on().to_string(), json_string(look.place), name_of(waiter.verdict));
    }
    return json + "]}\n";
}

}  // namespace debugger_stop
