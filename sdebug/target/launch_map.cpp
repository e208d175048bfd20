#include "sdebug/target/launch_map.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// The ranks that are in more than one of the placements.
RankSet overlap_of(const std::map<std::size_t, std::vector<Placement>>& placements) {
    std::vector<RankSet::Range> ranges;
    for (const auto& [part, nodes] : placements) {
        for (const Placement& node : nodes)
            std::ranges::copy(node.ranks.ranges(), std::back_inserter(ranges));
    }
    std::ranges::sort(ranges, {}, &RankSet::Range::first);
    RankSet twice;
    Rank next_free = 0;
    for (const auto [first, last] : ranges) {
        if (first < next_free) twice.insert({first, std::min(last, next_free - 1)});
        next_free = std::max(next_free, last + 1);
    }
    return twice;
}

}  // namespace

LaunchMap::LaunchMap(const Target& step) : step_(step), parts_(step.whole_step().parts) {
    for (const Target& other : step.related)
        std::ranges::copy(other.whole_step().parts, std::back_inserter(parts_));
    std::ranges::stable_sort(parts_, {}, [](const StepPart& part) { return part.step.id.step; });
}

void LaunchMap::add(const std::string& node, const LaunchSurvey& survey) {
    for (const LaunchSighting& sighting : survey.sightings) {
        const auto part =
            std::ranges::find(parts_, sighting.step, [](const StepPart& some) { return some.step.id; });
        if (part == parts_.end() || sighting.ranks.empty() || sighting.ranks.back() >= sighting.size)
            throw Error("it has a launch that cannot be");
        Seen& seen = launches_[sighting.launch];
        seen.launch.size = std::max(seen.launch.size, sighting.size);
        if (seen.launch.program.empty()) seen.launch.program = sighting.program;
        seen.placements[part - parts_.begin()].push_back({node, sighting.ranks});
        seen.claimed_twice.add(sighting.claimed_twice);
        a_rank_has_program_ |= sighting.has_program;
    }
    has_stopped_task_ |= std::ranges::contains(survey.with_stopped_task, step_.id);
    with_program_.insert(survey.with_program.begin(), survey.with_program.end());
    for (const pid_t pid : survey.unnumbered) unnumbered_.push_back(fmt::format("{} on {}", pid, node));
}

std::string LaunchMap::unnumbered() const {
    if (unnumbered_.empty()) return "";
    return fmt::format("a launcher has started processes that have no rank in their environment: pid {}",
                       shortened(fmt::format("{}", fmt::join(unnumbered_, ", ")), 100));
}

std::vector<Target> LaunchMap::targets(const Missing& lost) const {
    // A stopped task must stay within reach of `sdebug continue`.
    if (has_stopped_task_ && step_.tag.empty()) return {step_.as_tasks()};

    std::vector<Target> found;
    if (!a_rank_has_program_ && !launches_.empty()) {
        if (with_program_.contains(step_.id)) return {step_.as_tasks()};
        for (const Target& other : step_.related) {
            if (step_.stands_for_related && with_program_.contains(other.id))
                found.push_back(other.as_tasks());
        }
        if (!found.empty()) return found;
    }

    for (const auto& [key, seen] : launches_) found.push_back(target_of(key, seen, lost));
    std::ranges::stable_sort(found, {}, &Target::id);
    std::map<StepId, unsigned> in_step;
    for (const Target& target : found) ++in_step[target.id];
    std::erase_if(found, [&](const Target& target) {
        const bool is_in_the_step = std::ranges::any_of(
            target.parts, [&](const StepPart& part) { return part.step.id.step == step_.id.step; });
        return !(is_in_the_step || step_.stands_for_related) ||
               (!step_.tag.empty() && target.tag != step_.tag);
    });
    for (Target& target : found) {
        if (step_.tag.empty() && in_step[target.id] == 1) target.tag.clear();
    }
    return found;
}

Target LaunchMap::target_of(const std::string& key, const Seen& seen, const Missing& lost) const {
    Target target{
        .id = parts_[seen.placements.begin()->first].step.id, .tag = tag_of(key), .launch = seen.launch};
    RankSet twice = overlap_of(seen.placements);
    twice.insert(seen.claimed_twice.result());
    RankUnion claimed;
    for (const auto& [index, placements] : seen.placements) {
        StepPart& part = target.parts.emplace_back(parts_[index]);
        part.resolver = {.kind = RankResolver::Kind::launched, .launch = key};
        part.placements = placements;
        for (Placement& placement : part.placements) {
            claimed.add(placement.ranks);
            placement.ranks = placement.ranks.without(twice);
        }
    }

    Missing& unfound = target.launch->unfound;
    unfound.add(twice, "several processes claim that number");
    const std::vector<Gap> silent = lost.gaps();
    unfound.add(target.ranks().without(claimed.result()),
                !silent.empty()        ? silent.front().reason
                : !unnumbered_.empty() ? "no process has that number, and " + unnumbered()
                                       : "no process has that number: it has exited, or is yet to start");
    return target;
}

}  // namespace debugger_stop
