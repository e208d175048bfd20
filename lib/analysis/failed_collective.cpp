#include "debugger_stop/analysis/failed_collective.hpp"

#include <algorithm>

#include "debugger_stop/analysis/reconcile.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// gloo raises an exception that names its own source file. It aborts for a message of the wrong size, as
/// NCCL's watchdog does at a timeout.
bool is_of_communication(const Crash& crash) {
    const auto is_c10ds = [](const Frame& frame) {
        return starts_with_one_of(frame.function, "gloo:: c10d::ProcessGroup");
    };
    return crash.text.contains("gloo/") || crash.text.contains("NCCL") ||
           crash.cause.contains("DistBackendError") ||
           (crash.cause.starts_with("SIGABRT") && std::ranges::any_of(crash.frames, is_c10ds));
}

/// A collective that has failed is no longer pending. So the victim is taken to wait for all that it
/// remembers.
void await_latest_collectives(Queues& queues) {
    queues.operations.clear();
    for (std::uint32_t index = 0; index < queues.communicators.size(); ++index) {
        const Communicator& communicator = queues.communicators[index];
        for (std::uint64_t age = communicator.latest_collectives.size(); age-- > 0;) {
            if (communicator.collective(communicator.collectives - age) == nullptr) continue;
            queues.operations.push_back({.communicator = index,
                                         .peer = Operation::unknown_peer,
                                         .kind = Operation::Kind::collective,
                                         .awaited = Operation::Awaited::yes,
                                         .number = communicator.collectives - age});
        }
    }
}

}  // namespace

std::optional<FailedCollective> find_failed_collective(const Snapshot& snapshot) {
    if (snapshot.crashes.empty() || !is_of_communication(snapshot.crashes.front())) return std::nullopt;
    Snapshot judged{
        .rank_count = snapshot.rank_count, .exited = snapshot.exited, .activities = snapshot.activities};
    const auto victim =
        std::ranges::find(judged.activities.ranks, snapshot.crashes.front().rank, &RankActivity::rank);
    if (victim == judged.activities.ranks.end()) return std::nullopt;
    for (RankActivity& activity : judged.activities.ranks) activity.queues.operations.clear();
    await_latest_collectives(victim->queues);
    reconcile(judged);

    // Of a rank whose node has not answered, nothing is known.
    RankUnion known;
    known.add(snapshot.exited);
    for (const StackSet::Stack& stack : snapshot.stacks.stacks) known.add(stack.ranks);
    const RankSet seen = known.result();

    for (const Operation& operation : victim->queues.operations) {
        const Communicator& communicator = victim->queues.communicator_of(operation);
        FailedCollective failed{communicator.name, operation.number,
                                *communicator.collective(operation.number)};
        const auto is_this_one = [&](const CollectiveMismatch& mismatch) {
            return mismatch.communicator == communicator.name && mismatch.number == operation.number;
        };
        if (operation.is_mismatched) {
            failed.mismatch = *std::ranges::find_if(judged.activities.mismatches, is_this_one);
        } else {
            failed.absent = judged.activities.rank_sets.at(operation.latecomers).unpack().common(seen);
        }
        if (failed.mismatch || !failed.absent.empty()) return failed;
    }
    return std::nullopt;
}

}  // namespace debugger_stop
