#pragma once

#include <optional>
#include <vector>

#include "debugger_stop/inspect/pytorch/flight_recorder.hpp"
#include "debugger_stop/inspect/pytorch/process_groups.hpp"
#include "debugger_stop/inspect/runtimes/runtime.hpp"

namespace debugger_stop {

/// Builds a rank's queues from its flight recorders. Each group has one communicator for each recorder.
class PyTorchQueues {
public:
    /// Throws if they cannot be read.
    PyTorchQueues(const RankToRead& rank, const PythonProcess& python);

    bool has_pending_operations() const { return !pending_.empty(); }

    struct Awaited {
        std::string function;
        Frame place;
    };

    /// Marks the oldest pending operation of each communicator, or only of the one that was used last,
    /// because the later ones cannot finish before it. Returns the first of them.
    Awaited await_pending(bool only_in_latest);

    /// Adds one that gloo does not record. `group` is Python's object, and `peer` is within that if
    /// `is_group_rank`. A group that is not known is the default one.
    void await_message(Queue queue, Address group, std::int64_t peer, bool is_group_rank, std::int32_t tag);

    QueueReading finish() &&;

private:
    using Entry = FlightRecorder::Entry;

    struct Stream {
        const FlightRecorder* recorder = nullptr;
        const ProcessGroup* group = nullptr;
        std::uint64_t id = 0;
    };

    /// Of each of the operations, in their order.
    struct Pending {
        Entry entry;
        std::size_t position = 0;  ///< In its recorder.
    };

    void add_communicator(const Stream& stream, const std::vector<Entry>& entries);
    void add_pending(const Entry& entry, std::size_t position);
    void add_message(Queue queue, std::uint32_t communicator, std::int32_t peer, std::int32_t tag);
    Frame place_of(const FlightRecorder& recorder, const Entry& entry);

    const RankToRead& rank_;
    PythonObjects objects_;
    std::vector<FlightRecorder> recorders_;
    std::vector<ProcessGroup> groups_;
    std::vector<Stream> streams_;  ///< One for each communicator.
    std::vector<Pending> pending_;
    QueueReading reading_;
    Queues& queues_ = reading_.queues;
};

}  // namespace debugger_stop
