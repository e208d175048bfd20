#pragma once

#include <functional>
#include <map>

#include "debugger_stop/inspect/runtimes/mpi_symbols.hpp"
#include "debugger_stop/inspect/runtimes/mqd.hpp"
#include "debugger_stop/inspect/values/c_types.hpp"
#include "debugger_stop/model/operations.hpp"

namespace debugger_stop {

/// What the callbacks of a queue library are answered from.
struct QueueTarget {
    Rank rank = 0;
    const MpiSymbols& symbols;
    const CTypes& types;
    MemoryCopy& memory;
    /// Asked for the offset of the one member, we give that of the other.
    std::map<std::string_view, std::string_view> substitute_members;
};

struct QueueVisitor {
    std::function<void(const mqd::Communicator&)> on_communicator;
    /// For the last communicator.
    std::function<void(Queue, const mqd::PendingOperation&)> on_operation;
    std::function<void(Queue, const std::string& reason)> on_unavailable;
};

/// Loads an MPI's queue library, and has it walk the queues of one process. Throws if it cannot.
/// The library is the rank's choice, and is never unloaded: call this only under run_confined.
void walk_queues(const std::string& library, const QueueTarget& target, const QueueVisitor& visitor);

/// A name or remark of the library's, which may fill its array.
template <std::size_t size>
std::string_view text_in(const char (&array)[size]) {
    const std::string_view all(array, size);
    return all.substr(0, all.find('\0'));
}

}  // namespace debugger_stop
