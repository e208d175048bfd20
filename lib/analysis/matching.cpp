#include "debugger_stop/analysis/matching.hpp"

#include <algorithm>

namespace debugger_stop {
namespace {

/// What a receive accepts. One that is matched goes by sender and tag alone: ranks may number a communicator
/// differently, and a transfer must never be taken for a deadlock.
struct Envelope {
    std::int32_t sender = 0;
    std::int32_t tag = 0;
    std::optional<std::uint64_t> communicator;

    auto operator<=>(const Envelope&) const = default;
};

struct PostedReceive {
    Rank receiver = 0;
    Envelope envelope;
    std::size_t number = 0;
    bool has_sender = false;
};

/// Of receives that are sorted by that key.
template <typename Key>
std::span<PostedReceive> those_with(std::span<PostedReceive> receives, Key PostedReceive::* key,
                                    const Key& value) {
    return {std::ranges::lower_bound(receives, value, {}, key),
            std::ranges::upper_bound(receives, value, {}, key)};
}

/// Marks the receives that accept this envelope, and returns whether there are any.
bool deliver(std::span<PostedReceive> receives, const Envelope& envelope) {
    const auto found = those_with(receives, &PostedReceive::envelope, envelope);
    if (!found.empty() && !found.front().has_sender) {
        for (PostedReceive& receive : found) receive.has_sender = true;
    }
    return !found.empty();
}

}  // namespace

Matching::Matching(std::span<const RankActivity> activities) : activities_(activities) {
    std::vector<PostedReceive> receives;
    for (const RankActivity& activity : activities) {
        first_numbers_.push_back(is_under_way_.size());
        const auto own = std::ssize(receives);
        for (const Operation& operation : activity.queues.operations) {
            const auto communicator = operation.is_matched
                                          ? std::nullopt
                                          : std::optional(activity.queues.communicator_of(operation).id);
            if (operation.queue == Queue::receive && !activity.queues.are_recorded)
                receives.push_back(
                    {activity.rank, {operation.peer, operation.tag, communicator}, is_under_way_.size()});
            is_under_way_.push_back(operation.is_matched);
        }
        std::ranges::sort(receives.begin() + own, receives.end(), {}, &PostedReceive::envelope);
    }

    for (const RankActivity& activity : activities) {
        for (const Operation& send : activity.queues.operations) {
            if (send.queue != Queue::send || send.peer < 0 || activity.queues.are_recorded) continue;
            const auto theirs = those_with(receives, &PostedReceive::receiver, static_cast<Rank>(send.peer));
            const auto sender = static_cast<std::int32_t>(activity.rank);
            const std::uint64_t communicator = activity.queues.communicator_of(send).id;
            bool is_taken = deliver(theirs, {sender, send.tag});
            for (const std::int32_t source : {sender, Operation::any}) {
                is_taken |= deliver(theirs, {source, send.tag, communicator});
                // A wildcard tag does not accept the messages of collectives.
                if (send.kind == Operation::Kind::message)
                    is_taken |= deliver(theirs, {source, Operation::any, communicator});
            }
            is_under_way_[number_of(activity, send)] = is_taken;
        }
    }
    for (const PostedReceive& receive : receives) {
        if (receive.has_sender) is_under_way_[receive.number] = true;
    }
}

}  // namespace debugger_stop
