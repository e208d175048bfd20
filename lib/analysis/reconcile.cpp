#include "debugger_stop/analysis/reconcile.hpp"

#include "recorded_ranks.hpp"

namespace debugger_stop {
namespace {

/// The operation's peer, if that was read and has no record of their communicator.
const RankActivity* peer_without_count(const RankActivity& activity, const Operation& operation,
                                       const ActivitiesByRank& ranks) {
    const RankActivity* peer = ranks.find(operation.peer);
    return peer == nullptr || find_communicator(peer->queues, activity.queues.communicator_of(operation).id)
               ? nullptr
               : peer;
}

/// A rank in MPI_Finalize starts no more sends, so it is like one that has exited. mpi4py has freed its
/// communicators by then.
bool peers_keep_count_or_finish(const RankActivity& activity, const ActivitiesByRank& ranks) {
    return activity.queues.are_recorded &&
           std::ranges::all_of(activity.queues.operations, [&](const Operation& operation) {
               const RankActivity* peer = peer_without_count(activity, operation, ranks);
               return operation.awaited == Operation::Awaited::no || peer == nullptr ||
                      peer->call == "MPI_Finalize";
           });
}

}  // namespace

void reconcile(Snapshot& snapshot) {
    std::vector<RankActivity>& activities = snapshot.activities.ranks;
    const auto recorded = std::ranges::count_if(
        activities, [](const RankActivity& activity) { return activity.queues.are_recorded; });
    if (recorded == 0) return;

    const ActivitiesByRank ranks(snapshot);
    const bool all_are_recorded = recorded + snapshot.exited.size() == snapshot.rank_count;
    for (RankActivity& activity : activities) {
        if (!activity.call.empty() && activity.doubt.empty() && activity.call != "MPI_Finalize" &&
            !peers_keep_count_or_finish(activity, ranks))
            activity.doubt = "it or a rank that it waits for has no record of their communicator";
        // What a rank had sent is not known once it has exited, or has freed the communicator.
        for (Operation& operation : activity.queues.operations) {
            operation.may_finish_early |=
                (operation.peer >= 0 && snapshot.exited.contains(operation.peer)) ||
                (activity.queues.are_recorded && peer_without_count(activity, operation, ranks) != nullptr);
        }
        if (activity.queues.are_recorded && !all_are_recorded)
            activity.queues.obstacle(Queue::unexpected) =
                "they are known only from the ranks whose records were read";
    }
    reconcile_messages(snapshot, ranks);
    reconcile_groups(snapshot);
}

}  // namespace debugger_stop
