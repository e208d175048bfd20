#pragma once

#include <cstdint>
#include <vector>

#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/os/processor.hpp"

namespace debugger_stop {

struct MemoryPiece {
    Address start = 0;
    Address size = 0;
    std::uint64_t offset = 0;  ///< In the file.
};

/// Copies a process's memory into a file, with a hole for each page that is zeros or cannot be read. Throws
/// if a write fails, or if the file system takes nothing for a minute: the process is paused meanwhile.
void write_memory_to(const Fd& file, pid_t thread, const std::vector<MemoryPiece>& pieces);

}  // namespace debugger_stop
