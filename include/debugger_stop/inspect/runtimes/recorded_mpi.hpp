#pragma once

#include "debugger_stop/inspect/runtimes/runtime.hpp"

namespace debugger_stop {

/// Any MPI, through the recorder of --debugger-mpi. A rank that waits in a recorded call is not paused.
class RecordedMpi final : public Runtime {
public:
    /// Also if the recorder has given up.
    static bool records(AddressSpace& space);

    RankReading read(const RankToRead& rank) override;
};

}  // namespace debugger_stop
