#include "waits.hpp"

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t most_operations_named = 3;
constexpr std::size_t most_cycles_named = 5;
constexpr std::size_t most_ranks_of_a_cycle = 12;
constexpr std::size_t most_mismatches = 3;
constexpr std::size_t most_compared_in_vain = 10'000;

std::string in_communicator(const RankActivity& activity, const Operation& operation) {
    const std::string& name = activity.queues.communicator_of(operation).name;
    return name == "MPI_COMM_WORLD" || name == default_process_group ? "" : fmt::format(", in '{}'", name);
}

/// "rank 1, tag 7"
std::string counterpart_of(const RankActivity& activity, const Operation& operation) {
    if (operation.kind == Operation::Kind::collective)
        return fmt::format("collective {} of {}", operation.number,
                           activity.queues.communicator_of(operation).name);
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
    if (waiter.is_collective() && waiter.activity->queues.are_recorded) {
        const Operation& collective = *waiter.operations.front();
        if (collective.is_mismatched || !waiter.awaits_latecomers)
            return in_communicator(*waiter.activity, collective);
        if (collective.is_matched)
            return in_communicator(*waiter.activity, collective) + ", which all ranks have started";
    }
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

/// Whether their lines are sure to be the same, which is quicker to tell than to write them.
bool reads_alike(const Waiter& one, const Waiter& other) {
    const auto outline = [](const Waiter& waiter) {
        return std::tie(waiter.activity->call, waiter.activity->place, waiter.need, waiter.awaits_latecomers,
                        waiter.shared_peers);
    };
    const auto parts = [](const Waiter& waiter) {
        return [&waiter](const Operation* operation) {
            return std::tuple(waiter.awaits_latecomers ? 0 : operation->peer,
                              waiter.awaits_latecomers ? 0 : operation->tag, operation->queue,
                              operation->kind, operation->is_matched,
                              operation->kind == Operation::Kind::collective ? operation->number : 0,
                              std::string_view(waiter.activity->queues.communicator_of(*operation).name));
        };
    };
    return !one.near_miss && !other.near_miss && outline(one) == outline(other) &&
           std::ranges::equal(one.operations, other.operations, {}, parts(one), parts(other));
}

std::string near_miss_of(const Waiter& waiter) {
    if (!waiter.near_miss) return "";
    const auto [sender, tag, communicator] = *waiter.near_miss;
    return communicator != nullptr
               ? fmt::format("; but rank {} has sent it that in '{}'", sender, communicator->name)
               : fmt::format("; but rank {} has sent it tag {}", sender, tag);
}

}  // namespace

std::string agreeing(const RankSet& ranks, std::string_view singular, std::string_view plural) {
    return fmt::format("{} {}", ranks.described(), ranks.size() == 1 ? singular : plural);
}

std::string short_place(const Frame& frame) {
    if (frame.line == 0 && frame.function.starts_with("0x"))
        return fmt::format("{}+{}", file_name(frame.module), frame.function);
    return frame.line > 0 ? fmt::format("{}:{}", short_file_name(frame), frame.line) : frame.function;
}

std::string call_at_place(std::string_view call, const Frame& place) {
    const std::string text = short_place(place);
    return text.empty() ? std::string(call) : fmt::format("{} ({})", call, shortened(text, 100));
}

std::string tag_of(const Operation& operation) {
    if (operation.kind == Operation::Kind::part_of_collective ||
        operation.kind == Operation::Kind::collective)
        return "";
    return operation.tag == Operation::any ? "any tag" : fmt::format("tag {}", operation.tag);
}

std::vector<const Waiter*> by_importance(const Diagnosis& diagnosis, const RankSet& first) {
    const RankSet in_cycles = diagnosis.ranks_in_cycles();
    std::map<std::tuple<bool, Verdict, bool>, std::vector<const Waiter*>, std::greater<>> classes;
    for (const Waiter& waiter : diagnosis.waiters) {
        const Rank rank = waiter.activity->rank;
        if (!waiter.activity->call.empty())
            classes[{first.contains(rank), waiter.verdict, in_cycles.contains(rank)}].push_back(&waiter);
    }
    std::vector<const Waiter*> waiters;
    for (const auto& [importance, members] : classes)
        waiters.insert(waiters.end(), members.begin(), members.end());
    return waiters;
}

RankSet ranks_seen(const Snapshot& snapshot, const RankSet& others) {
    RankSet seen;
    for (const RankActivity& activity : snapshot.activities.ranks) seen.insert(activity.rank);
    seen.insert(snapshot.exited);
    seen.insert(others);
    return seen;
}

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

std::string mismatch_text(const CollectiveMismatch& mismatch, const Pool<Frame>& places) {
    const auto& groups = mismatch.groups;
    const auto doing = [&](const auto& group) {
        const auto& [call, ranks] = group;
        const bool function_is_shared = std::ranges::count(groups, call.function, [](const auto& other) {
                                            return other.call.function;
                                        }) > 1;
        const std::string difference = !function_is_shared ? ""
                                       : call.data.empty() ? fmt::format(" with root {}", call.root)
                                                           : " with " + call.data;
        // A native place is known only for some of the calls, and the lines for the waits have it.
        const Frame& place = places.at(call.place);
        return fmt::format("{} {}{}", agreeing(ranks, "calls", "call"),
                           call_at_place(call.function, is_python(place) ? place : Frame()), difference);
    };
    std::string few;
    for (std::size_t group = 0; group < std::min(groups.size() - 1, most_operations_named); ++group)
        few += (group > 0 ? ", " : "") + doing(groups[group]);
    if (groups.size() - 1 > most_operations_named) few += " and so on,";
    return fmt::format("{} where {}, as collective {} of {}", few, doing(groups.back()), mismatch.number,
                       mismatch.communicator);
}

std::string mismatch_lines(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    std::string lines;
    for (const CollectiveMismatch* mismatch : at_most(diagnosis.mismatches, most_mismatches))
        lines += "  " + printable(mismatch_text(*mismatch, snapshot.activities.places)) + '\n';
    return lines;
}

std::string wait_lines(const Snapshot& snapshot, std::span<const Waiter* const> waiters,
                       std::size_t most_lines, std::string_view remedy) {
    struct Line {
        std::string text;
        bool is_poll = false;
        RankUnion ranks;
    };
    std::vector<Line> lines;
    std::size_t left_out = 0;
    const Waiter* previous = nullptr;
    std::size_t line = 0;
    for (const Waiter* waiter : waiters) {
        const RankActivity& activity = *waiter->activity;
        if (previous == nullptr || !reads_alike(*previous, *waiter)) {
            // So many different waits are mostly for neighbours, which no later rank shares.
            if (left_out > most_compared_in_vain) {
                ++left_out;
                continue;
            }
            const std::string text =
                call_at_place(activity.call, snapshot.activities.places.at(activity.place)) +
                object_of(*waiter) + near_miss_of(*waiter);
            line = std::ranges::find(lines, text, &Line::text) - lines.begin();
            if (line == lines.size() && lines.size() < most_lines)
                lines.push_back({text, is_polling_call(activity.call)});
            previous = waiter;
        }
        line < lines.size() ? lines[line].ranks.add(activity.rank) : void(++left_out);
    }
    std::string text;
    for (const auto& [wait, is_poll, ranks] : lines)
        text += fmt::format(
            "  {} in {}\n",
            is_poll ? agreeing(ranks.result(), "polls", "poll") : agreeing(ranks.result(), "waits", "wait"),
            printable(wait));
    return left_out == 0 ? text
                         : text + fmt::format("  ... and {}; {}\n", counted(left_out, "more rank"), remedy);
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

std::string doubt_lines(const Snapshot& snapshot, const Diagnosis& diagnosis) {
    std::string lines;
    for (const auto& [doubt, ranks] : doubts_in(snapshot, diagnosis))
        lines += fmt::format("unsure of {}: {}\n", ranks.described(), printable(doubt));
    return lines;
}

}  // namespace debugger_stop
