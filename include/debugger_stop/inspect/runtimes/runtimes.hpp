#pragma once

#include <map>
#include <memory>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/inspect/runtimes/pytorch.hpp"
#include "debugger_stop/inspect/runtimes/recorded_mpi.hpp"

namespace debugger_stop {

/// Chooses the back end for each process.
class Runtimes {
public:
    /// `timeout` is for reading one rank.
    explicit Runtimes(Duration timeout) : timeout_(timeout) {}

    /// Null if the process has loaded none. One that has both MPI and a process group is PyTorch's, unless
    /// its main thread is in MPI.
    Runtime* find(AddressSpace& space);

private:
    bool is_in_mpi(AddressSpace& space);

    Duration timeout_;
    RecordedMpi recorded_;
    PyTorch pytorch_;
    StackCollector collector_;
    std::map<const Binary*, std::unique_ptr<Runtime>> by_library_;
};

}  // namespace debugger_stop
