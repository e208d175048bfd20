#include "debugger_stop/analysis/failed_collective.hpp"

#include <algorithm>
#include <ranges>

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

/// Those that have exited. One that is still on its way out has a stack, and has closed its connections. Of a
/// rank whose node has not answered, nothing is known.
RankSet ranks_that_have_left(const Snapshot& snapshot) {
    RankUnion ranks;
    ranks.add(snapshot.exited);
    if (snapshot.crashes.front().text.contains("by peer")) {
        for (const StackSet::Stack& stack : snapshot.stacks.stacks) ranks.add(stack.ranks);
    }
    return ranks.result();
}

}  // namespace

std::optional<FailedCollective> find_failed_collective(const Snapshot& snapshot) {
    if (snapshot.crashes.empty() || !is_of_communication(snapshot.crashes.front())) return std::nullopt;
    Snapshot judged{
        .rank_count = snapshot.rank_count, .exited = snapshot.exited, .activities = snapshot.activities};
    const Crash& crash = snapshot.crashes.front();
    std::erase_if(judged.activities.ranks,
                  [](const RankActivity& activity) { return !activity.queues.are_recorded; });
    RankSet with_records;
    for (const RankActivity& activity : judged.activities.ranks) with_records.insert(activity.rank);
    const auto victim = std::ranges::find(judged.activities.ranks, crash.rank, &RankActivity::rank);
    if (victim == judged.activities.ranks.end()) return std::nullopt;
    for (RankActivity& activity : judged.activities.ranks) activity.queues.operations.clear();
    await_latest_collectives(victim->queues);
    reconcile(judged);

    const auto failure_of = [&](const Operation& operation, const RankSet& suspects) {
        const Communicator& communicator = victim->queues.communicator_of(operation);
        return FailedCollective{
            communicator.name, operation.number, *communicator.collective(operation.number),
            judged.activities.rank_sets.at(operation.latecomers).unpack().common(suspects)};
    };
    for (const Operation& operation : victim->queues.operations) {
        FailedCollective failed = failure_of(operation, operation.is_mismatched ? RankSet() : with_records);
        for (const CollectiveMismatch& mismatch : judged.activities.mismatches) {
            if (mismatch.communicator == failed.communicator && mismatch.number == failed.number)
                failed.mismatch = mismatch;
        }
        if (failed.mismatch || !failed.absent.empty()) return failed;
    }

    // A rank without a record seems late for all of them. The one that has failed is in the victim's
    // traceback.
    for (const Operation& operation : std::views::reverse(victim->queues.operations)) {
        FailedCollective failed = failure_of(operation, ranks_that_have_left(snapshot).without(with_records));
        const bool is_latest = operation.number == victim->queues.communicator_of(operation).collectives;
        if (is_latest && !failed.absent.empty() &&
            (crash.text.empty() ||
             std::ranges::contains(crash.frames, judged.activities.places.at(failed.call.place))))
            return failed;
    }
    return std::nullopt;
}

}  // namespace debugger_stop
