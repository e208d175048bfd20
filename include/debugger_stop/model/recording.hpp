// What the MPI recorder keeps in a rank's memory, under the symbol `debugger_stop_recording`. The recorder
// writes it, and the agent reads it from outside while the rank runs. A copy is whole if Summary::serial was
// the same even number before and after it was made.
//
// The recorder links to libc alone, so all of this is plain data that starts as zeros.
#pragma once

#include <array>
#include <cstdint>

namespace debugger_stop::recording {

inline constexpr const char* library_name = "libmpi-recorder.so";
inline constexpr const char* symbol = "debugger_stop_recording";

/// Rises with every released change to the layout.
inline constexpr std::uint32_t layout_version = 1;

/// Into a Table. 0 is none.
using Index = std::uint32_t;
/// A pointer of the rank's.
using Pointer = std::uint64_t;

/// A bool in which any byte is valid, because a faulty program may have written over the recording.
struct Flag {
    Flag() = default;
    constexpr Flag(bool value) : byte(value) {}
    constexpr operator bool() const { return byte != 0; }

    std::uint8_t byte;
};

inline constexpr std::int32_t any = -1;
inline constexpr std::int32_t unknown = -2;

enum class State : std::uint32_t {
    before_init,
    recording,
    unknown_abi,
    // In the rest it has given up.
    too_many_operations,
    too_many_channels,
    too_many_communicators,
    too_many_threads,
    out_of_memory,
    call_failed,
    call_was_left,  ///< By an exception or longjmp.
    uncounted_message,
};

struct Summary {
    std::uint32_t version;
    State state;
    std::uint64_t serial;
    std::uint64_t progress;  ///< Rises when an operation starts or ends.
    std::uint64_t futile_polls;
    std::uint64_t request_null;
    std::int32_t world_rank;
    std::uint32_t handle_size;
    std::uint32_t calls_used;
    Flag allows_threads;
};

struct Operation {
    enum class Kind : std::uint8_t { send, receive, probe, collective, nothing };

    std::uint64_t started;  ///< Summary::progress at that time.
    std::int64_t bytes;     ///< Negative if not known.
    std::uint64_t number;   ///< Of a collective in its communicator, or of a send in its channel.
    Index communicator;
    Index channel;
    std::int32_t peer;  ///< In MPI_COMM_WORLD.
    std::int32_t tag;
    Kind kind;
    Flag is_active;
    Flag is_blocking;  ///< It has no request, so the call that started it waits for it.
    Flag is_persistent;
    Flag is_matched;  ///< A probe has taken its message.
    Flag is_cancelled;
    Flag may_finish_early;  ///< Before its counterparts have started.
};

/// The messages between this rank and one other, in one communicator.
struct Channel {
    Index communicator;
    Index next;  ///< Of the same communicator.
    std::int32_t peer;
    std::uint64_t sent;
    std::uint64_t received;
    std::uint64_t sent_tags;  ///< The sums of tag_digest.
    std::uint64_t received_tags;
};

/// The difference of two sums of these tells which tags one has and the other lacks. If that is one tag, it
/// is in the lower half.
constexpr std::uint64_t tag_digest(std::int32_t tag) {
    const std::uint64_t plain = static_cast<std::uint32_t>(tag);
    const std::uint64_t spread = (plain + 1) * 0x9e3779b97f4a7c15;
    return plain + ((spread ^ spread >> 29) * 0xbf58476d1ce4e5b9 & 0xffffffff00000000);
}

struct SentMessage {
    std::uint64_t number;
    std::int64_t bytes;
    Index channel;
    std::int32_t tag;
};

struct CollectiveCall {
    Pointer function;  ///< Its name.
    Pointer return_address;
    std::int32_t root;  ///< In the communicator. Negative if it has none.
};

struct Communicator {
    std::uint64_t id;  ///< The same in all its ranks.
    std::uint64_t collectives;
    std::array<CollectiveCall, 8> latest_collectives;  ///< By their numbers, modulo the size.
    std::array<char, 64> name;
    Pointer made_by;      ///< The function's name.
    std::uint64_t peers;  ///< MPI's handle of the group that messages go to.
    std::int32_t peer_count;
    std::int32_t size;    ///< Of both groups, in an intercommunicator.
    std::int32_t leader;  ///< The world rank of its own group's rank 0.
    std::uint32_t users;  ///< Its operations, and its handle until that is freed.
    Index first_channel;
    Flag is_inter;
    Flag is_like_world;  ///< It has the same ranks in the same order.
};

/// One thread's call. It stays when the call has returned, until the next one takes its place.
struct Call {
    Pointer function;  ///< Its name.
    Pointer return_address;
    Pointer stack_pointer;  ///< Both as the caller has them.
    Pointer frame_pointer;
    Pointer witness;   ///< A word on the stack that holds the return address for as long as the call lasts.
    Pointer requests;  ///< A copy of the handles that it waits for or tests, followed by room for statuses.
    std::uint64_t room;
    std::uint32_t request_count;
    Flag is_active;
    Flag is_poll;  ///< Once it has returned: it has found nothing.
    Operation polled_probe;
};

/// A hash table in which a key may occur several times. Its entries are packed at the front, so that the
/// pages beyond `last_used` cost no memory and need not be read.
template <typename Value, Index most>
struct Table {
    struct Entry {
        std::uint64_t key;
        Index next;  ///< With the same hash, or else the next free one.
        Flag is_used;
        Flag has_key;
        Value value;
    };

    static constexpr Index capacity = most;

    Index last_used;
    Index first_free;
    std::array<Entry, capacity + 1> entries;
    std::array<Index, capacity> buckets;
};

struct Head {
    Summary summary;
    std::uint64_t sends;
    std::array<SentMessage, 64> latest_sends;  ///< By `sends`, modulo the size.
};

struct Recording {
    Head head;
    std::array<Call, 256> calls;
    Table<Communicator, 1 << 12> communicators;  ///< By handle.
    Table<Operation, 1 << 16> operations;        ///< By the handle of their request or message.
    Table<Channel, 1 << 16> channels;
};

}  // namespace debugger_stop::recording
