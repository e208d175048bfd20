#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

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

void Snapshot::apply_names(const Naming& naming, bool full) {
    stacks = naming.named(stacks, full);
    for (Crash& crash : crashes) crash.frames = naming.named(crash.frames);

    Pool<Frame> places;
    std::vector<Pool<Frame>::Id> ids;
    for (const Frame& place : activities.places.values())
        ids.push_back(places.add(naming.named({&place, 1}).back()));
    for (RankActivity& activity : activities.ranks) activity.place = ids[activity.place];
    activities.places = std::move(places);

    unread_files = naming.unread_files();
}

}  // namespace debugger_stop
