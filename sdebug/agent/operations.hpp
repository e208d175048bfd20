#pragma once

#include "debugger_stop/inspect/runtimes/runtimes.hpp"
#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

/// Finds the process of each rank that has a runtime, and reads its pending operations. What it has learnt of
/// the runtimes serves later requests too.
class OperationsReader {
public:
    explicit OperationsReader(Duration timeout) : runtimes_(timeout) {}

    Activities read(NodeStep& step, bool with_calls);

private:
    void find_processes(pid_t pid, std::vector<pid_t>& found);

    BinaryCache binaries_{Binary::SymbolSource::also_debug_file};
    Runtimes runtimes_;
};

/// Only the ranks that are in a process group of PyTorch's. Reading those loads no library of the job's, so
/// the helper's agent may do it.
Activities read_pytorch_ranks(NodeStep& step, BinaryCache& binaries);

}  // namespace debugger_stop
