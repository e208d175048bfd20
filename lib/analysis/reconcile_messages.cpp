// Which messages have been sent and not received, and which receives will get them.

#include <bit>
#include <map>
#include <span>
#include <utility>

#include "debugger_stop/model/recording.hpp"
#include "recorded_ranks.hpp"

namespace debugger_stop {
namespace {

struct Message {
    Rank receiver = 0;
    std::uint32_t communicator = 0;  ///< In the receiver's list.
    std::int32_t sender = 0;
    std::int32_t tag = 0;  ///< `any` stands for messages of which nothing more is known.
    std::uint64_t number = 0;
    std::optional<std::uint64_t> bytes;
    Operation* send = nullptr;  ///< Null if that has ended.
    bool may_be_taken = false;
    bool is_taken = false;

    auto envelope() const { return std::tuple(receiver, communicator, sender, tag); }
};

/// Which of the `candidates`, newest first, are the `count` whose tags add up to `digest`. A program mostly
/// receives in the order of sending, so those are the newest, or else among them.
std::optional<std::vector<Message>> identify(std::vector<Message> candidates, std::uint64_t count,
                                             std::uint64_t digest) {
    const auto adds_up = [&](std::span<const Message> messages) {
        std::uint64_t sum = 0;
        for (const Message& message : messages) sum += recording::tag_digest(message.tag);
        return sum == digest;
    };
    if (count <= candidates.size() && adds_up(std::span(candidates).first(count))) {
        candidates.resize(count);
        return candidates;
    }
    if (count == 1) {
        const auto found =
            std::ranges::find_if(candidates, [&](const Message& message) { return adds_up({&message, 1}); });
        return found != candidates.end() ? std::optional(std::vector{*found}) : std::nullopt;
    }
    constexpr std::size_t most_combined = 10;
    for (unsigned choice = 0; choice < 1U << std::min(candidates.size(), most_combined); ++choice) {
        if (std::cmp_not_equal(std::popcount(choice), count)) continue;
        std::vector<Message> chosen;
        for (unsigned left = choice; left != 0; left &= left - 1)
            chosen.push_back(candidates[std::countr_zero(left)]);
        if (adds_up(chosen)) return chosen;
    }
    return std::nullopt;
}

const MessageCounts* find_channel(const Queues& queues, std::uint32_t communicator, Rank peer) {
    const auto key = [](const MessageCounts& channel) {
        return std::pair(channel.communicator, channel.peer);
    };
    const auto found = std::ranges::lower_bound(queues.channels, std::pair(communicator, peer), {}, key);
    return found != queues.channels.end() && key(*found) == std::pair(communicator, peer) ? &*found : nullptr;
}

class MessageMatcher {
public:
    explicit MessageMatcher(const ActivitiesByRank& ranks) : ranks_(ranks) {}

    /// Marks the sends that have been received.
    void add_sender(RankActivity& sender) {
        sends_.clear();
        for (Operation& operation : sender.queues.operations) {
            if (operation.queue == Queue::send) sends_.push_back(&operation);
        }
        const auto key = [](const Operation* send) {
            return std::pair(send->communicator, static_cast<Rank>(send->peer));
        };
        std::ranges::sort(sends_, {}, key);
        for (const MessageCounts& channel : sender.queues.channels) {
            const std::pair ours(channel.communicator, channel.peer);
            add_channel(sender, channel,
                        {std::ranges::lower_bound(sends_, ours, {}, key),
                         std::ranges::upper_bound(sends_, ours, {}, key)});
        }
    }

    void match_receives() {
        std::ranges::sort(messages_, {}, [](const Message& message) {
            return std::pair(message.envelope(), message.number);
        });
        for (std::span<Message> rest = messages_; !rest.empty();) {
            const std::span inbox(rest.begin(), std::ranges::find_if(rest, [&](const Message& message) {
                                      return message.receiver != rest.front().receiver;
                                  }));
            match(ranks_.find(inbox.front().receiver)->queues, inbox);
            rest = rest.subspan(inbox.size());
        }
    }

    /// It moves the operations, so it comes last.
    void add_unexpected() {
        for (const Message& message : messages_) {
            if (message.send != nullptr || message.is_taken || message.may_be_taken) continue;
            Queues& queues = ranks_.find(message.receiver)->queues;
            if (message.tag == Operation::any) {
                queues.obstacle(Queue::unexpected) = "there are more of them than the senders remember";
            } else {
                queues.operations.push_back(
                    {Queue::unexpected, message.communicator, message.sender, message.tag, message.bytes});
            }
        }
    }

private:
    void add_channel(const RankActivity& sender, const MessageCounts& channel,
                     std::span<Operation* const> sends) {
        const RankActivity* receiver = ranks_.find(channel.peer);
        const auto communicator =
            receiver != nullptr
                ? find_communicator(receiver->queues, sender.queues.communicators[channel.communicator].id)
                : std::nullopt;
        if (!communicator) return;
        const MessageCounts* theirs = find_channel(receiver->queues, *communicator, sender.rank);
        const std::uint64_t count = channel.sent - (theirs != nullptr ? theirs->received : 0);
        const std::uint64_t digest = channel.sent_tags - (theirs != nullptr ? theirs->received_tags : 0);
        const Message blank{channel.peer, *communicator, static_cast<std::int32_t>(sender.rank),
                            Operation::any};

        auto unreceived = count == 0 && digest == 0
                              ? std::vector<Message>()
                              : identify(candidates(blank, channel, sends), count, digest);
        const auto lone_tag = static_cast<std::int32_t>(digest & 0xffffffff);
        if (!unreceived && count == 1 && recording::tag_digest(lone_tag) == digest)
            unreceived.emplace(1, blank).front().tag = lone_tag;
        if (!unreceived) {
            messages_.push_back(blank);
            for (Operation* send : sends) {
                send->may_finish_early = true;  // It may have been received already.
                messages_.push_back(
                    {blank.receiver, blank.communicator, blank.sender, send->tag, send->number, {}, send});
            }
            return;
        }
        for (Operation* send : sends) send->number = 0;
        for (const Message& message : *unreceived) {
            if (message.send != nullptr) message.send->number = message.number;
            messages_.push_back(message);
        }
    }

    static std::vector<Message> candidates(const Message& blank, const MessageCounts& channel,
                                           std::span<Operation* const> sends) {
        std::vector<Message> all;
        for (Operation* send : sends)
            all.push_back({blank.receiver, blank.communicator, blank.sender, send->tag, send->number,
                           send->bytes, send});
        for (const auto& [number, tag, bytes] : channel.latest)
            all.push_back({blank.receiver, blank.communicator, blank.sender, tag, number, bytes});
        std::ranges::stable_sort(all, std::greater(), &Message::number);
        all.erase(std::ranges::unique(all, {}, &Message::number).begin(), all.end());
        return all;
    }

    static void take(Message& message, Operation& receive) {
        receive.is_matched = true;
        if (receive.kind == Operation::Kind::probe) return;
        message.may_be_taken = true;
        if (message.send != nullptr) message.send->is_matched = true;
    }

    /// Which message a wildcard gets depends on their order of arrival, so it is taken to get any that it
    /// accepts, and to leave them all to later receives too. Returns one of them.
    static const Message* offer_all(std::span<Message> inbox, Operation& receive) {
        const Message* offered = nullptr;
        if (receive.peer != Operation::any) {
            const auto key = [](const Message& message) {
                return std::pair(message.communicator, message.sender);
            };
            inbox = std::ranges::equal_range(inbox, std::pair(receive.communicator, receive.peer), {}, key);
        }
        for (Message& message : inbox) {
            if (message.communicator != receive.communicator || message.is_taken ||
                (receive.peer != Operation::any && receive.peer != message.sender) ||
                (receive.tag != Operation::any && message.tag != Operation::any &&
                 receive.tag != message.tag))
                continue;
            take(message, receive);
            offered = &message;
        }
        return offered;
    }

    static void match(Queues& queues, std::span<Message> inbox) {
        const Rank rank = inbox.front().receiver;
        const auto with_envelope = [&](const Operation& receive, std::int32_t tag) {
            const std::tuple wanted(rank, receive.communicator, receive.peer, tag);
            return std::span(std::ranges::lower_bound(inbox, wanted, {}, &Message::envelope),
                             std::ranges::upper_bound(inbox, wanted, {}, &Message::envelope));
        };
        std::map<std::tuple<std::uint32_t, std::int32_t, std::int32_t>, const Message*> offers;
        for (Operation& receive : queues.operations) {
            if (receive.queue != Queue::receive || receive.kind == Operation::Kind::collective ||
                receive.is_matched)
                continue;
            const Message* found = nullptr;
            if (receive.peer == Operation::any || receive.tag == Operation::any ||
                !with_envelope(receive, Operation::any).empty()) {
                const auto [offer, is_new] =
                    offers.try_emplace({receive.communicator, receive.peer, receive.tag});
                found = is_new ? offer->second = offer_all(inbox, receive) : offer->second;
            } else if (const auto same = with_envelope(receive, receive.tag);
                       !same.empty() && !same.back().is_taken) {
                Message& next = *std::ranges::partition_point(same, &Message::is_taken);
                take(next, receive);
                next.is_taken = receive.kind == Operation::Kind::message;
                found = &next;
            }
            if (found == nullptr) continue;
            receive.is_matched = true;
            receive.peer = found->sender;
            if (found->tag != Operation::any)
                std::tie(receive.tag, receive.bytes) = std::pair(found->tag, found->bytes);
        }
    }

    const ActivitiesByRank& ranks_;
    std::vector<Operation*> sends_;
    std::vector<Message> messages_;
};

/// A send that has been received is dropped, unless it is what lets the rank's call return.
void drop_received_sends(RankActivity& activity) {
    std::vector<Operation>& operations = activity.queues.operations;
    const auto is_received = [](const Operation& operation) {
        return operation.queue == Queue::send && operation.number == 0;
    };
    const bool awaits_others =
        activity.call == "MPI_Waitall" && std::ranges::any_of(operations, [&](const Operation& operation) {
            return operation.awaited == Operation::Awaited::yes && !is_received(operation);
        });
    std::erase_if(operations, [&](const Operation& operation) {
        return is_received(operation) && (awaits_others || operation.awaited == Operation::Awaited::no);
    });
    for (Operation& operation : operations) operation.is_matched |= is_received(operation);
}

}  // namespace

void reconcile_messages(Snapshot& snapshot, const ActivitiesByRank& ranks) {
    MessageMatcher matcher(ranks);
    for (RankActivity& activity : snapshot.activities.ranks) matcher.add_sender(activity);
    matcher.match_receives();
    matcher.add_unexpected();
    for (RankActivity& activity : snapshot.activities.ranks) {
        if (activity.queues.are_recorded) drop_received_sends(activity);
    }
}

}  // namespace debugger_stop
