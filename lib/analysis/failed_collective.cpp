#include "debugger_stop/analysis/failed_collective.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/analysis/reconcile.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/python.hpp"
#include "debugger_stop/os/process.hpp"
#include "recorded_ranks.hpp"

namespace debugger_stop {
namespace {

/// A collective that has failed is no longer pending. So the victim is taken to wait for all that it
/// remembers.
void await_latest_collectives(Queues& queues) {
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

/// Those that have exited. One that is still on its way out has closed its connections, and has no process
/// group or no Python frames any more. Of a rank whose node has not answered, nothing is known.
RankSet ranks_that_have_left(const Snapshot& snapshot) {
    RankSet left = snapshot.exited;
    for (const Gap& gap : snapshot.missing.gaps()) {
        if (gap.reason == has_exited_reason) left.insert(gap.ranks);
    }
    if (!snapshot.crashes.front().text.contains("by peer")) return left;

    RankSet in_groups;
    for (const RankActivity& activity : snapshot.activities.ranks) in_groups.insert(activity.rank);
    for (const StackSet::Stack& stack : snapshot.stacks.stacks) {
        const std::vector<Frame> frames = snapshot.stacks.frames_of(stack);
        const auto handles_gloos_error = [](const Frame& frame) { return frame.function.contains("gloo/"); };
        if (stack.is_main_thread && stack.workers.empty() &&
            std::ranges::none_of(frames, handles_gloos_error))
            left.insert(own_python_frame(frames) ? stack.ranks.without(in_groups) : stack.ranks);
    }
    return left;
}

/// Those that have a collective of the communicator in their records, and those that have none.
std::pair<RankSet, RankSet> by_memory_of(const Communicator& communicator, const Activities& activities) {
    std::pair<RankSet, RankSet> ranks;
    for (const RankActivity& activity : activities.ranks) {
        if (const auto theirs = find_communicator(activity.queues, communicator.id))
            (activity.queues.communicators[*theirs].collectives > 0 ? ranks.first : ranks.second)
                .insert(activity.rank);
    }
    return ranks;
}

}  // namespace

/// gloo raises an exception that names its own source file. It aborts for a message of the wrong size, as
/// NCCL's watchdog does at a timeout.
bool is_of_communication(const Crash& crash) {
    const auto is_c10ds = [](const Frame& frame) {
        return starts_with_one_of(frame.function, "gloo:: c10d::ProcessGroup");
    };
    const std::string text = lower_case(crash.text);
    const bool is_about_others =
        std::ranges::any_of(split("timed out,timeout,by peer,remote process", ","),
                            [&](std::string_view words) { return text.contains(words); });
    return (is_about_others && (text.contains("gloo/") || crash.cause.contains("DistBackendError"))) ||
           (crash.cause.starts_with("SIGABRT") && std::ranges::any_of(crash.frames, is_c10ds));
}

std::optional<FailedCollective> find_failed_collective(const Snapshot& snapshot) {
    if (snapshot.crashes.empty() || !std::ranges::all_of(snapshot.crashes, is_of_communication))
        return std::nullopt;
    Snapshot judged{
        .rank_count = snapshot.rank_count, .exited = snapshot.exited, .activities = snapshot.activities};
    const Crash& crash = snapshot.crashes.front();
    std::erase_if(judged.activities.ranks,
                  [](const RankActivity& activity) { return !activity.queues.are_recorded; });
    const auto victim = std::ranges::find(judged.activities.ranks, crash.rank, &RankActivity::rank);
    const RankSet left = ranks_that_have_left(snapshot);
    if (victim == judged.activities.ranks.end())
        return crash.text.contains("by peer") && !left.empty()
                   ? std::optional(FailedCollective{.absent = left})
                   : std::nullopt;
    for (RankActivity& activity : judged.activities.ranks) activity.queues.operations.clear();
    await_latest_collectives(victim->queues);
    reconcile(judged);

    const Queues& queues = victim->queues;
    const auto is_in_traceback = [&](const Communicator& communicator) {
        return crash.text.empty() ||
               std::ranges::contains(
                   crash.frames, judged.activities.places.at(communicator.latest_collectives.front().place));
    };
    std::ranges::stable_partition(victim->queues.operations, [&](const Operation& operation) {
        return is_in_traceback(queues.communicator_of(operation));
    });

    for (const Operation& operation : queues.operations) {
        const Communicator& communicator = queues.communicator_of(operation);
        FailedCollective failed{communicator.name, operation.number,
                                *communicator.collective(operation.number)};
        for (const CollectiveMismatch& mismatch : judged.activities.mismatches) {
            if (mismatch.communicator == failed.communicator && mismatch.number == failed.number)
                failed.mismatch = mismatch;
        }
        if (failed.mismatch) return failed;

        // A rank that has left, or whose ring has lost the group's entries, seems late for all of them.
        auto [suspects, forgetful] = by_memory_of(communicator, judged.activities);
        if (operation.number == communicator.collectives && is_in_traceback(communicator)) {
            suspects.insert(forgetful);
            suspects.insert(left);
        }
        failed.absent = judged.activities.rank_sets.at(operation.latecomers).unpack().common(suspects);
        if (!failed.absent.empty()) return failed;
    }
    return std::nullopt;
}

}  // namespace debugger_stop
