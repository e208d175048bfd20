#pragma once

#include <cstddef>
#include <memory>

#include "debugger_stop/os/fd.hpp"

namespace debugger_stop {

/// A copy in memory of an ELF file that has only the DWARF that names need, and that uncompressed.
///
/// libdw would inflate every section in turn, with zlib. For libc that takes five times as long as this, and
/// longer than all the rest of `sdebug stacks` on a small job.
struct InflatedDwarf {
    std::unique_ptr<char[]> bytes;  ///< Null if the file's DWARF is not compressed with zlib, or is damaged.
    std::size_t size = 0;

    static InflatedDwarf of(const Fd& file);
};

}  // namespace debugger_stop
