#include "debugger_stop/model/snapshot.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace debugger_stop {
namespace {

/// Of a function and the calls that are inlined in it. Those from libc's and libstdc++'s headers say little.
const Frame& innermost_of_the_program(const std::vector<Frame>& frames) {
    const auto own = std::ranges::find_if(std::views::reverse(frames),
                                          [](const Frame& frame) { return !frame.file.contains("/bits/"); });
    return own != frames.rend() ? *own : frames.back();
}

}  // namespace

RankSet Snapshot::chosen() const {
    RankUnion all;
    for (const Placement& placement : placements) all.add(placement.ranks);
    all.add(missing.ranks());
    return all.result();
}

std::string Snapshot::nodes_of(const RankSet& ranks) const {
    std::vector<std::string> nodes;
    for (const Placement& placement : placements) {
        if (placement.ranks.overlaps(ranks)) nodes.push_back(placement.node);
    }
    return slurm::fold_hosts(nodes);
}

void Snapshot::drop_workings() {
    for (RankActivity& activity : activities.ranks) {
        activity.mark = activity.futile_polls = 0;
        activity.serial.reset();
        activity.queues.channels.clear();
        if (activity.other_work) activity.other_work = 0;
    }
}

void Snapshot::narrow_missing(const RankSet& ranks) {
    for (const Gap& gap : std::exchange(missing, {}).gaps()) missing.add(gap.ranks.common(ranks), gap.reason);
}

void Snapshot::narrow_to(const RankSet& ranks) {
    const auto is_of_another = [&](const auto& item) { return !ranks.contains(item.rank); };
    std::erase_if(activities.ranks, is_of_another);
    std::erase_if(sampling.profiles.ranks, is_of_another);
    std::erase_if(crashes, is_of_another);
    std::erase_if(cores.ranks, is_of_another);
    std::erase_if(processes, [&](const ProcessInfo& process) { return is_of_another(process.member); });
    for (Placement& placement : placements) placement.ranks = placement.ranks.common(ranks);
    std::erase_if(placements, [](const Placement& placement) { return placement.ranks.empty(); });
    narrow_missing(ranks);
    exited = exited.common(ranks);
    stacks = stacks.part_for(ranks);
}

void Snapshot::apply_names(const Naming& naming, bool full) {
    stacks = naming.named(stacks, full);
    for (Crash& crash : crashes) crash.frames = naming.named(crash.frames);

    const auto name_all = [&](Pool<Frame>& places) {
        const Pool<Frame> unnamed = std::exchange(places, {});
        std::vector<Pool<Frame>::Id> ids;
        for (const Frame& place : unnamed.values())
            ids.push_back(places.add(innermost_of_the_program(naming.named({&place, 1}))));
        return ids;
    };
    const auto activity_places = name_all(activities.places);
    for (RankActivity& activity : activities.ranks) activity.renumber_places(activity_places);
    for (CollectiveMismatch& mismatch : activities.mismatches) {
        for (auto& [call, ranks] : mismatch.groups) call.place = activity_places[call.place];
    }
    const auto profile_places = name_all(sampling.profiles.places);
    for (RankProfile& profile : sampling.profiles.ranks) Profiles::renumber(profile, profile_places);

    unread_files = naming.unread_files();
}

}  // namespace debugger_stop
