#include "near_miss.hpp"

#include <algorithm>
#include <utility>

namespace debugger_stop {
namespace {

/// Of a rank's awaited receives, only so many are compared with each message.
constexpr std::size_t most_receives = 16;

void consider(Waiter& waiter, Rank sender, std::int32_t tag, const Communicator& communicator) {
    if (waiter.verdict == Verdict::none || waiter.near_miss) return;
    for (std::size_t i = 0; i < std::min(waiter.operations.size(), most_receives); ++i) {
        const Operation& receive = *waiter.operations[i];
        const bool is_of_a_message =
            receive.kind == Operation::Kind::message || receive.kind == Operation::Kind::probe;
        if (receive.queue != Queue::receive || !is_of_a_message || receive.is_matched ||
            (receive.peer != Operation::any && std::cmp_not_equal(receive.peer, sender)))
            continue;
        const bool has_the_tag = receive.tag == Operation::any || receive.tag == tag;
        const bool has_the_communicator =
            waiter.activity->queues.communicator_of(receive).id == communicator.id;
        if (has_the_tag != has_the_communicator)
            waiter.near_miss = {sender, tag, has_the_communicator ? nullptr : &communicator};
    }
}

}  // namespace

void find_near_misses(std::vector<Waiter>& waiters, const Snapshot& snapshot) {
    std::vector<Waiter*> by_rank(snapshot.rank_count);
    for (Waiter& waiter : waiters) by_rank.at(waiter.activity->rank) = &waiter;
    for (const RankActivity& activity : snapshot.activities.ranks) {
        for (const Operation& message : activity.queues.operations) {
            if (message.kind != Operation::Kind::message || message.queue == Queue::receive ||
                message.is_matched || message.peer < 0)
                continue;
            const auto peer = static_cast<Rank>(message.peer);
            const auto [sender, receiver] = message.queue == Queue::send ? std::pair(activity.rank, peer)
                                                                         : std::pair(peer, activity.rank);
            if (receiver < by_rank.size() && by_rank[receiver] != nullptr)
                consider(*by_rank[receiver], sender, message.tag, activity.queues.communicator_of(message));
        }
    }
}

}  // namespace debugger_stop
