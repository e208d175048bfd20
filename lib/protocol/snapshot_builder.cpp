#include "debugger_stop/protocol/snapshot_builder.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/overloaded.hpp"

namespace debugger_stop {
namespace {

void require_within(const RankSet& asked, const RankSet& ranks) {
    if (ranks.size() == 1 && asked.contains(ranks.front())) return;
    if (const RankSet others = ranks.without(asked); !others.empty())
        throw Error("it is about {}, which the node was not asked about", others.described());
}

/// Moves each item once, because they are large.
template <typename Item>
void sort_by_rank(std::vector<Item>& items) {
    if (std::ranges::is_sorted(items, {}, &Item::rank)) return;
    std::vector<std::pair<Rank, Item*>> order;
    order.reserve(items.size());
    for (Item& item : items) order.emplace_back(item.rank, &item);
    std::ranges::sort(order);
    std::vector<Item> sorted;
    sorted.reserve(items.size());
    for (const auto& [rank, item] : order) sorted.push_back(std::move(*item));
    items = std::move(sorted);
}

}  // namespace

void SnapshotBuilder::add(const Placement& asked, Answer answer) {
    for (const Gap& gap : answer.gaps) require_within(asked.ranks, gap.ranks);
    std::visit(Overloaded{
                   [&](Listing& listing) { add(asked.ranks, std::move(listing)); },
                   [&](Stacks& stacks) { add(asked.ranks, std::move(stacks)); },
                   [&](Activities& activities) { add(asked.ranks, std::move(activities)); },
                   [&](Values& values) { add(asked.ranks, std::move(values)); },
                   [&](RunOutcomes& outcomes) { add(asked.ranks, outcomes); },
                   [&](Cores& cores) { add(asked.ranks, cores); },
                   [](auto&) {},
               },
               answer.result);
    snapshot_.placements.push_back(asked);
    exited_.add(asked.ranks.without(answer.alive));
    std::ranges::move(answer.gaps, std::back_inserter(gaps_));
}

void SnapshotBuilder::add(const RankSet& ranks, Listing listing) {
    for (const ProcessInfo& process : listing.processes)
        require_within(ranks, RankSet::only(process.member.rank));
    std::ranges::move(listing.processes, std::back_inserter(snapshot_.processes));
}

void SnapshotBuilder::add(const RankSet& ranks, Stacks stacks) {
    for (const StackSet::Stack& stack : stacks.set.stacks) require_within(ranks, stack.ranks);
    require_within(ranks, stacks.sampling.moving);
    for (const RankProfile& profile : stacks.sampling.profiles.ranks)
        require_within(ranks, RankSet::only(profile.rank));
    stacks_.add(stacks.set);
    snapshot_.sampling.profiles.append(std::move(stacks.sampling.profiles));
    moving_.add(stacks.sampling.moving);
    fewest_samples_ = std::min(stacks.sampling.samples, fewest_samples_.value_or(stacks.sampling.samples));
    std::ranges::copy(stacks.sampling.pauses_in_microseconds,
                      std::back_inserter(snapshot_.sampling.pauses_in_microseconds));
}

void SnapshotBuilder::add(const RankSet& ranks, Activities activities) {
    for (const RankActivity& activity : activities.ranks) require_within(ranks, RankSet::only(activity.rank));
    snapshot_.activities.append(std::move(activities));
}

void SnapshotBuilder::add(const RankSet& ranks, Values values) {
    std::vector<ExpressionValues>& all = snapshot_.values;
    if (!all.empty() && all.size() != values.values.size()) throw Error("it is about other expressions");
    for (const ExpressionValues& part : values.values) {
        for (const ValueGroup& group : part.groups) require_within(ranks, group.ranks);
        for (const RanksAtFrame& frame : part.frames) require_within(ranks, frame.ranks);
    }
    all.resize(values.values.size());
    for (auto [whole, part] : std::views::zip(all, values.values)) {
        whole.expression = std::move(part.expression);
        std::ranges::move(part.groups, std::back_inserter(whole.groups));
        std::ranges::move(part.frames, std::back_inserter(whole.frames));
    }
}

void SnapshotBuilder::add(const RankSet& ranks, const RunOutcomes& outcomes) {
    for (const RanksWithOutcome& part : outcomes.outcomes) {
        require_within(ranks, part.ranks);
        if (part.ranks.empty() || part.outcome.kind > RunOutcome::Kind::not_arrived)
            throw Error("an outcome makes no sense");
    }
    for (const RanksWithOutcome& part : outcomes.outcomes) run_outcomes_[part.outcome].add(part.ranks);
}

void SnapshotBuilder::add(const RankSet& ranks, const Cores& cores) {
    for (const Core& core : cores.ranks) require_within(ranks, RankSet::only(core.rank));
    snapshot_.cores.append(cores);
}

Snapshot SnapshotBuilder::finish(Missing lost) && {
    for (ExpressionValues& values : snapshot_.values) values.merge();
    for (const auto& [outcome, ranks] : run_outcomes_)
        snapshot_.run_outcomes.push_back({outcome, ranks.result()});
    std::ranges::sort(snapshot_.run_outcomes, {}, [](const RanksWithOutcome& part) {
        return std::pair(part.outcome.kind, part.ranks.front());
    });

    snapshot_.missing = std::move(lost);
    for (const Gap& gap : gaps_) snapshot_.missing.add(gap.ranks, gap.reason);
    snapshot_.exited = exited_.result();
    snapshot_.stacks = stacks_.result();
    snapshot_.sampling.moving = moving_.result();
    snapshot_.sampling.samples = std::max(fewest_samples_.value_or(snapshot_.sampling.samples), 1U);
    std::ranges::sort(snapshot_.sampling.pauses_in_microseconds);
    std::ranges::sort(snapshot_.processes,
                      [](const ProcessInfo& a, const ProcessInfo& b) { return a.member < b.member; });
    sort_by_rank(snapshot_.cores.ranks);
    sort_by_rank(snapshot_.activities.ranks);
    sort_by_rank(snapshot_.sampling.profiles.ranks);
    return std::move(snapshot_);
}

std::span<const Frame> frames_in(const Answer& answer) {
    if (const auto* stacks = std::get_if<Stacks>(&answer.result)) return stacks->set.frames;
    if (const auto* activities = std::get_if<Activities>(&answer.result)) return activities->places.values();
    return {};
}

}  // namespace debugger_stop
