#include "debugger_stop/model/operations.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {

void Activities::append(Activities other) {
    if (!std::ranges::all_of(other.rank_sets.values(), &PackedRankSet::is_valid))
        throw Error("a set of ranks is damaged");
    const std::vector<RankSets::Id> our_sets = rank_sets.add(other.rank_sets);
    const std::vector<Pool<Frame>::Id> our_places = places.add(other.places);
    for (RankActivity& activity : other.ranks) {
        activity.queues.renumber_sets(our_sets);
        activity.renumber_places(our_places);
        for (const Operation& operation : activity.queues.operations) {
            if (operation.communicator >= activity.queues.communicators.size() ||
                operation.queue > Queue::unexpected)
                throw Error("an operation is in a queue that is not there");
        }
        for (const MessageCounts& channel : activity.queues.channels) {
            if (channel.communicator >= activity.queues.communicators.size())
                throw Error("a channel is in a communicator that is not there");
        }
    }
    std::ranges::move(other.ranks, std::back_inserter(ranks));
}

}  // namespace debugger_stop
