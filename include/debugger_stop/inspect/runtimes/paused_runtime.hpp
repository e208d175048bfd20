#pragma once

#include <vector>

#include "debugger_stop/inspect/runtimes/runtime.hpp"

namespace debugger_stop {

/// Where a thread that is inside a runtime's call keeps what it works on.
struct CallContext {
    Registers registers;
    Address stack_begin = 0;  ///< The frames of the call, and of all that it has called.
    Address stack_end = 0;
    /// What the call itself has put into registers, to have it again after each turn of its loop for waiting.
    std::vector<Address> kept;
};

/// A runtime whose own structures are read, with all threads of the rank paused. Their stacks tell the call.
class PausedRuntime : public Runtime {
public:
    RankReading read(const RankToRead& rank) final;

    /// Does what is slow, while the rank still runs. Throws why its operations cannot be read.
    virtual void prepare(AddressSpace& space) = 0;
    /// The rank's pending operations and its progress counter. The rank is paused. Throws like prepare().
    virtual QueueReading read_paused(Rank rank, AddressSpace& space, const CallContext& call) = 0;

    /// Whether a thread that is in this function only waits.
    virtual bool is_wait_loop(std::string_view function) const { return function == "sched_yield"; }
    /// Whether every call that waits does so in such a function.
    virtual bool always_waits_in_a_loop() const { return false; }
};

}  // namespace debugger_stop
