// The changes that can be made to the Recording. When something does not fit in, these give up: they set the
// state, and from then on work on the tables' entries 0, which nobody reads.
#pragma once

#include <sched.h>

#include <atomic>

#include "recorder/abi.hpp"
#include "recorder/table.hpp"

extern "C" [[gnu::visibility("protected")]] debugger_stop::recording::Recording debugger_stop_recording;

namespace debugger_stop::recorder {

using recording::Index;
using recording::Operation;
using recording::State;

inline constexpr recording::Recording& ledger = debugger_stop_recording;
inline constexpr recording::Summary& summary = ledger.head.summary;

inline Operation& operation_at(Index index) { return ledger.operations.entries[index].value; }
inline recording::Channel& channel_at(Index index) { return ledger.channels.entries[index].value; }
inline recording::Communicator& communicator_at(Index index) {
    return ledger.communicators.entries[index].value;
}

inline void give_up(State reason) {
    if (summary.state == State::recording) summary.state = reason;
}

/// The Recording is changed only while one of these lives. It keeps other threads out, and tells the agent
/// that its copy is torn.
class Update {
public:
    Update() { begin(); }
    Update(const Update&) = delete;
    ~Update() { end(); }

    /// For whatever calls MPI, whose own lock may be held by a thread that waits for ours.
    template <typename Action>
    static void suspended(Action action) {
        end();
        action();
        begin();
    }

private:
    [[gnu::noinline]] static void lock() {
        while (is_taken.test_and_set(std::memory_order_acquire)) sched_yield();
    }

    static void begin() {
        if (summary.allows_threads) [[unlikely]]
            lock();
        ++summary.serial;
        std::atomic_thread_fence(std::memory_order_release);
    }

    static void end() {
        std::atomic_thread_fence(std::memory_order_release);
        ++summary.serial;
        is_taken.clear(std::memory_order_release);
    }

    static inline std::atomic_flag is_taken;
};

/// After MPI_Init.
void start_recording(Scope scope);

// Communicators. Outside an Update:

/// What MPI says about a communicator that exists.
recording::Communicator describe_communicator(Word handle);
/// The same for all members, whichever of an intercommunicator's groups they are in. 0 if that would take
/// long.
std::uint64_t digest_of_members(Word handle, int size);

// All the rest are for use within an Update.

/// None if it was made by a call that is not recorded.
inline Index find_communicator(Word handle) {
    constexpr Index world = 1;  // It is the first to be added, and is never freed.
    return handle == abi.comm_world ? world : table::find(ledger.communicators, handle);
}
void add_communicator(Word handle, const recording::Communicator& communicator);
/// Its operations go on.
void forget_communicator(Word handle);

/// `peer` is a rank of the communicator. None if that is no rank, or the communicator is not known.
Index channel_to(Index communicator, int peer);

/// It is not active yet.
Index add_operation(const Operation& operation);
void start_operation(Index index);
/// `status` is needed for a receive with a wildcard, and for what has been cancelled.
void finish_operation(Index index, Word status);
void remove_operation(Index index);

constexpr std::uint64_t mixed(std::uint64_t digest, std::uint64_t value) {
    digest = (digest + value + 1) * 0x9e3779b97f4a7c15;
    return (digest ^ digest >> 32) * 0xbf58476d1ce4e5b9;
}

}  // namespace debugger_stop::recorder
