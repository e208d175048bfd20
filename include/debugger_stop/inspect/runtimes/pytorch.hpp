#pragma once

#include "debugger_stop/inspect/runtimes/runtime.hpp"

namespace debugger_stop {

/// PyTorch's process groups, on gloo or NCCL.
///
/// The flight recorder tells which collectives are pending, wherever the rank's threads are: NCCL's rank goes
/// on from a collective, and waits later in CUDA. gloo's sends and receives are not recorded, so those come
/// from the arguments of the Python frame that waits.
class PyTorch final : public Runtime {
public:
    RankReading read(const RankToRead& rank) override;
};

}  // namespace debugger_stop
