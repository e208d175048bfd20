#pragma once

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/trap.hpp"

namespace debugger_stop {

/// A child that removes breakpoints the moment that this process dies. Make it before gdbserver is
/// started.
class BreakpointCleaner {
public:
    BreakpointCleaner();

    /// Call this before the trap is planted.
    void note(const TrapList& trap) const;

private:
    Fd notes_;
    std::optional<Child> child_;
};

}  // namespace debugger_stop
