// Jobs that are too large to run.
#pragma once

#include <string_view>

#include <fmt/format.h>

#include "debugger_stop/analysis/deadlock.hpp"
#include "debugger_stop/analysis/reconcile.hpp"

namespace debugger_stop::testing {

/// Each rank has traded messages with its neighbours. Then each receives from the next; or rank 2 does, or
/// broadcasts, while the others reduce.
inline RankActivity recorded_wait(std::string_view shape, Rank rank, Rank ranks) {
    const Rank next = (rank + 1) % ranks;
    const bool receives = shape == "a ring" || (shape == "a late rank" && rank == 2);
    const std::string call = receives ? "MPI_Recv" : rank == 2 ? "MPI_Bcast" : "MPI_Allreduce";
    RankActivity activity{.rank = rank, .call = call};
    auto& queues = activity.queues;
    queues.are_recorded = true;
    queues.communicators.push_back({.name = "MPI_COMM_WORLD",
                                    .size = ranks,
                                    .collectives = receives ? 811U : 812U,
                                    .latest_collectives = {{receives ? "MPI_Barrier" : call}}});
    const Rank last = (rank + ranks - 1) % ranks;
    for (const Rank peer : {std::min(last, next), std::max(last, next)})
        queues.channels.push_back({0, peer, 900, 900});
    queues.operations.push_back(
        receives
            ? Operation{.peer = static_cast<std::int32_t>(next), .tag = 7, .awaited = Operation::Awaited::yes}
            : Operation{.peer = Operation::unknown_peer,
                        .kind = Operation::Kind::collective,
                        .awaited = Operation::Awaited::yes,
                        .number = 812});
    return activity;
}

/// A whole snapshot of such a job, on nodes of 128 ranks.
inline Snapshot simulated_snapshot(std::string_view shape, Rank ranks) {
    constexpr Rank ranks_per_node = 128;
    Snapshot first{.step = {12, 0}, .rank_count = ranks};
    StackMerger stacks;
    for (Rank rank = 0; rank < ranks; ++rank) {
        if (rank % ranks_per_node == 0)
            first.placements.push_back({fmt::format("n{}", rank / ranks_per_node)});
        first.placements.back().ranks.insert(rank);
        // Other processes take pids in between.
        first.processes.push_back(
            {{rank},
             static_cast<pid_t>(4000 + rank % ranks_per_node * 5 + rank * 2'654'435'761U % 5),
             ProcessState::running,
             "/home/user1/solver"});
        const RankActivity& activity = first.activities.ranks.emplace_back(recorded_wait(shape, rank, ranks));
        stacks.add({rank}, true, {stacks.intern({"main", "solver.c", 20}), stacks.intern({activity.call})});
    }
    first.stacks = stacks.result();
    Snapshot second = first;
    reconcile(second);
    Snapshot snapshot = confirmed(first, std::move(second));
    snapshot.drop_workings();
    return snapshot;
}

}  // namespace debugger_stop::testing
