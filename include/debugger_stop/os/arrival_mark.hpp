#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {

/// In optimised code one instruction begins several lines, of a function and of the calls that are inlined in
/// it. This says which of them is meant.
struct SourceSpot {
    static constexpr std::uint32_t unknown_depth = UINT32_MAX;

    std::uint32_t depth = 0;  ///< 0 for the function itself, 1 for a call that is inlined in it, and so on.
    int line = 0;             ///< 0 for whichever the address has.
    WIRE_FIELDS(depth, line)
};

/// Which thread of a stopped process has arrived, and where. No process of ours outlives a command, so the
/// mark is kept in the stopped process's vDSO. It holds for as long as that thread has not moved.
struct ArrivalMark {
    Address pc = 0;
    Address stack_pointer = 0;
    SourceSpot spot;
    std::int64_t thread = 0;

    /// For a tracee that is to stay where it is.
    static void write(pid_t thread, SourceSpot spot);

    /// Takes the id of any thread. Nothing if there is none that holds.
    static std::optional<ArrivalMark> read(pid_t process);
};

}  // namespace debugger_stop
