// What ranks wait for, as a runtime such as MPI tells it.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "debugger_stop/base/fields.hpp"
#include "debugger_stop/base/packed_rank_set.hpp"
#include "debugger_stop/base/pool.hpp"
#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/model/member.hpp"
#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

enum class Queue : std::uint8_t { send, receive, unexpected };

inline constexpr std::array all_queues{Queue::send, Queue::receive, Queue::unexpected};

constexpr std::string_view name_of(Queue queue) {
    return queue == Queue::send ? "send" : queue == Queue::receive ? "receive" : "unexpected";
}

using RankSets = Pool<PackedRankSet>;

/// A collective as one rank has called it.
struct CollectiveCall {
    std::string function;                       ///< Empty if it is not known.
    std::int32_t root = -1;                     ///< In the communicator. Negative if it has none.
    Pool<Frame>::Id place = Pool<Frame>::none;  ///< Known if the program has called it directly.
    std::string data;  ///< "1024 float32", if it is known and all ranks must give the same.
    WIRE_FIELDS(function, root, place, data)

    /// Ranks may call the same collective from different places.
    auto operator<=>(const CollectiveCall& other) const {
        return std::tie(function, root, data) <=> std::tie(other.function, other.root, other.data);
    }
    bool operator==(const CollectiveCall& other) const { return std::is_eq(*this <=> other); }
};

/// What PyTorch has in place of MPI_COMM_WORLD.
inline constexpr std::string_view default_process_group = "the default group";

struct Communicator {
    std::uint64_t id = 0;
    std::string name;
    /// Who can answer a wildcard receive. None if it has no such receive, or they are not known.
    RankSets::Id senders = RankSets::none;
    /// The world rank of its rank 0. The parts of a split share their id, but not this.
    std::int32_t leader = 0;

    // Only a recorder, ours or PyTorch's, knows the rest. Its ids differ for the parts of a split.
    std::uint32_t size = 0;  ///< Of both groups, in an intercommunicator.
    bool is_inter = false;
    std::uint64_t collectives = 0;                   ///< How many the rank has started.
    std::vector<CollectiveCall> latest_collectives;  ///< The last of those, newest first.
    RankSets::Id members = RankSets::none;           ///< Known only for PyTorch's groups.
    WIRE_FIELDS(id, name, senders, leader, size, is_inter, collectives, latest_collectives, members)

    /// Null if it has not been started, or is no longer remembered.
    const CollectiveCall* collective(std::uint64_t number) const {
        const std::uint64_t age = collectives - number;
        return age < latest_collectives.size() && !latest_collectives[age].function.empty()
                   ? &latest_collectives[age]
                   : nullptr;
    }
};

struct Operation {
    static constexpr std::int32_t any = -1;
    static constexpr std::int32_t unknown_peer = -2;  ///< A peer that is not known to be a rank of the step.

    enum class Kind : std::uint8_t { message, probe, part_of_collective, collective };
    /// Whether the call that the rank is in waits for it.
    enum class Awaited : std::uint8_t { no, perhaps, yes };

    Queue queue = Queue::receive;
    std::uint32_t communicator = 0;  ///< An index into the rank's own list.
    std::int32_t peer = any;         ///< In MPI_COMM_WORLD.
    std::int32_t tag = any;
    std::optional<std::uint64_t> bytes;
    bool is_matched = false;  ///< A receive whose message is on its way; the fields above then describe that.
    Kind kind = Kind::message;
    Awaited awaited = Awaited::no;

    // Only the recorder knows the rest.
    /// MPI may complete it before its counterparts have started, so only time shows that it waits for them.
    bool may_finish_early = false;
    std::uint64_t number = 0;  ///< Of a collective in its communicator, or of a send in its MessageCounts.

    // These two are a collective's. reconcile() sets them, and then also sets `peer` to `any`.
    RankSets::Id latecomers = RankSets::none;
    bool is_mismatched = false;
    WIRE_FIELDS(queue, communicator, peer, tag, bytes, is_matched, kind, awaited, may_finish_early, number,
                latecomers, is_mismatched)
};

/// The count of the messages between a rank and one other, in one communicator.
struct MessageCounts {
    struct Message {
        std::uint64_t number = 0;
        std::int32_t tag = 0;
        std::optional<std::uint64_t> bytes;
        WIRE_FIELDS(number, tag, bytes)
    };

    std::uint32_t communicator = 0;
    Rank peer = 0;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::uint64_t sent_tags = 0;  ///< Both are sums of recording::tag_digest.
    std::uint64_t received_tags = 0;
    std::vector<Message> latest;  ///< Some of those that were sent last.
    WIRE_FIELDS(communicator, peer, sent, received, sent_tags, received_tags, latest)
};

struct Queues {
    std::vector<Communicator> communicators;
    std::vector<Operation> operations;  ///< By communicator and queue, and then in the order of matching.
    std::array<std::string, all_queues.size()> obstacles;  ///< Why each queue could not be read.
    /// The operations are those that the program has started and not yet seen to end, so MPI may have
    /// completed some. Communicators are in the order of their ids.
    bool are_recorded = false;
    std::vector<MessageCounts> channels;  ///< By communicator and peer.
    WIRE_FIELDS(communicators, operations, obstacles, are_recorded, channels)

    static Queues unavailable(const std::string& reason) { return {{}, {}, {reason, reason, reason}}; }
    const std::string& obstacle(Queue queue) const { return obstacles.at(std::to_underlying(queue)); }
    std::string& obstacle(Queue queue) { return obstacles.at(std::to_underlying(queue)); }
    /// Every MPI that shows anything shows its receives.
    bool are_readable() const { return obstacle(Queue::receive).empty(); }
    const Communicator& communicator_of(const Operation& operation) const {
        return communicators.at(operation.communicator);
    }

    /// With the mapping that RankSets::add has returned.
    void renumber_sets(const std::vector<RankSets::Id>& ids) {
        for (Communicator& communicator : communicators) {
            communicator.senders = ids.at(communicator.senders);
            communicator.members = ids.at(communicator.members);
        }
    }
};

/// The queues, and what only some MPIs tell.
struct QueueReading {
    Queues queues;
    /// Changes with every operation that starts or ends, also if the next is just like the last.
    std::optional<std::uint64_t> serial;
    bool awaits_more = false;  ///< Such as file I/O, which no queue shows.
    bool allows_threads = true;
    RankSets rank_sets;
    WIRE_FIELDS(queues, serial, awaits_more, allows_threads, rank_sets)
};

/// What one rank was doing at one moment.
struct RankActivity {
    Rank rank = 0;
    Queues queues;
    std::string call;                           ///< Empty outside MPI.
    Pool<Frame>::Id place = Pool<Frame>::none;  ///< The frame that made the call.
    /// Why the rank might go on, even if it looks stuck and has not moved. Empty if it cannot.
    std::string doubt;
    std::uint64_t mark = 0;  ///< Differs between two looks if the rank has moved.
    bool is_stopped = false;
    std::optional<std::uint64_t> serial;  ///< As in QueueReading.
    std::uint64_t futile_polls = 0;       ///< With the recorder, `call` may be the last of these.
    /// Set if the program runs on while `call` is pending, as it does with NCCL's collectives: a digest of
    /// its variables. If that stays the same, it only waits.
    std::optional<std::uint64_t> other_work;
    bool has_advanced = false;  ///< An operation has started or ended between two looks.
    WIRE_FIELDS(rank, queues, call, place, doubt, mark, is_stopped, serial, futile_polls, other_work,
                has_advanced)

    /// With the mapping that Pool::add has returned.
    void renumber_places(const std::vector<Pool<Frame>::Id>& ids) {
        place = ids.at(place);
        for (Communicator& communicator : queues.communicators) {
            for (CollectiveCall& collective : communicator.latest_collectives)
                collective.place = ids.at(collective.place);
        }
    }
};

/// Ranks that have started different things as one and the same collective.
struct CollectiveMismatch {
    std::string communicator;
    std::uint64_t number = 0;
    struct Group {
        CollectiveCall call;
        RankSet ranks;
        WIRE_FIELDS(call, ranks)
    };
    std::vector<Group> groups;  ///< The largest is last.
    WIRE_FIELDS(communicator, number, groups)
};

/// What many ranks were doing. They refer to each set of ranks and each frame by its number.
struct Activities {
    std::vector<RankActivity> ranks;
    RankSets rank_sets;
    Pool<Frame> places;

    std::vector<CollectiveMismatch> mismatches;  ///< Found by reconcile().
    WIRE_FIELDS(ranks, rank_sets, places, mismatches)

    /// Throws, and adds no rank, if `other` refers to something that it lacks.
    void append(Activities other);
};

}  // namespace debugger_stop
