#pragma once

#include <algorithm>

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

/// A snapshot's activities by their ranks.
class ActivitiesByRank {
public:
    explicit ActivitiesByRank(Snapshot& snapshot) : activities_(snapshot.rank_count) {
        for (RankActivity& activity : snapshot.activities.ranks) activities_.at(activity.rank) = &activity;
    }

    /// Null if it has not been read.
    RankActivity* find(std::int64_t rank) const {
        return rank >= 0 && rank < std::ssize(activities_) ? activities_[rank] : nullptr;
    }

private:
    std::vector<RankActivity*> activities_;
};

/// Its place in the rank's list. Nothing if the rank is not recorded, or has freed it or not yet made it.
inline std::optional<std::uint32_t> find_communicator(const Queues& queues, std::uint64_t id) {
    const auto found = std::ranges::lower_bound(queues.communicators, id, {}, &Communicator::id);
    if (!queues.are_recorded || found == queues.communicators.end() || found->id != id) return std::nullopt;
    return found - queues.communicators.begin();
}

void reconcile_messages(Snapshot& snapshot, const ActivitiesByRank& ranks);
void reconcile_groups(Snapshot& snapshot);

}  // namespace debugger_stop
