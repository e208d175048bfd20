#pragma once

#include "debugger_stop/inspect/unwind/stack_collector.hpp"

namespace debugger_stop {

/// Where a thread is, from the program's point of view. Frames are counted from the innermost.
struct Position {
    /// The call of MPI's or of PyTorch's communication that it waits or works in. Empty outside those, also
    /// where MPI has called back into the program.
    std::string call;
    /// The innermost native frame that is not a run-time library's. Nothing for a thread of such a library's
    /// own.
    std::optional<std::size_t> own_frame;
    Location own_location;
    /// Set if a Python frame says more than that one.
    std::optional<Frame> python_place;

    static Position of(const ThreadStack& stack, StackCollector& collector);

    /// The program's own place, which may be yet to be named. An empty frame if it has none.
    Frame place() const;
};

/// A digest of where the thread is, and one of its registers and variables. Both leave out what changes
/// while it merely waits: the insides of MPI, and of a library that it sleeps in.
struct ThreadDigest {
    std::size_t place = 0;
    std::size_t state = 0;

    static ThreadDigest of(const ThreadStack& stack, const Position& position);
};

bool is_programs_own(Location location);

}  // namespace debugger_stop
