#pragma once

#include <vector>

#include "debugger_stop/os/process.hpp"

namespace debugger_stop {

/// Slurm leaves Nagle's algorithm on for a step's input and output, so the second of two small messages waits
/// up to 40 ms for a delayed acknowledgement. gdb exchanges hundreds. This borrows an srun's connections to
/// end the wait in both directions. Where the kernel does not lend them, gdb is only slower.
class NoDelaySockets {
public:
    NoDelaySockets() = default;
    /// srun must be connected to its nodes.
    explicit NoDelaySockets(const Process& srun);

    /// Call this whenever srun has passed on some output.
    void acknowledge() const;

private:
    std::vector<Fd> sockets_;
};

}  // namespace debugger_stop
