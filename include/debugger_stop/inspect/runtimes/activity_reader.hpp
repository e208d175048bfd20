#pragma once

#include "debugger_stop/inspect/runtimes/runtime.hpp"
#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "debugger_stop/os/tcp_connections.hpp"

namespace debugger_stop {

/// Finds the pending operations of a node's ranks, and the call that each rank is in, through any Runtime.
class ActivityReader {
public:
    /// Without `with_calls` it reads no stacks but Python's.
    explicit ActivityReader(bool with_calls) : with_calls_(with_calls) {}

    void read(Rank rank, AddressSpace& space, Runtime& runtime, bool is_stopped);
    /// For a rank that has no runtime that we could read.
    void add_unreadable(Rank rank, const std::string& reason);

    Activities take_result() { return std::move(result_); }

private:
    bool with_calls_;
    StackCollector collector_;
    TcpConnections connections_;
    std::size_t operation_count_ = 0;
    Activities result_;
};

}  // namespace debugger_stop
