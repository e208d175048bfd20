#pragma once

#include <set>

#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

/// An MPI that expects a debugger waits in MPI_Init until that sets MPIR_debug_gate, even if it has gone.
class DebugGates {
public:
    explicit DebugGates(NodeStep& step) : step_(step) {}

    /// Returns whether there was a gate to open.
    bool open(pid_t process, const ProcessStatus& status);

private:
    NodeStep& step_;
    BinaryCache binaries_{Binary::SymbolSource::own_file};
    StackCollector collector_;
    /// Reading a process's mappings is most of the cost of a continue. So it is skipped for a process that
    /// has the same program and as much library code as one that had no gate.
    std::set<std::pair<std::string, std::size_t>> without_gate_;
};

}  // namespace debugger_stop
