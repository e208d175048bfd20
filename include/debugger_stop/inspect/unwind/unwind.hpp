#pragma once

#include "debugger_stop/inspect/image/memory_copy.hpp"
#include "debugger_stop/inspect/symbols/address_space.hpp"

namespace debugger_stop {

struct Backtrace {
    struct Call {
        Location location;  ///< Within the calling instruction, except in the innermost frame.
        Address pc = 0;
        Address stack_pointer = 0;
        std::size_t registers_digest = 0;
    };

    std::vector<Call> calls;  ///< Innermost first.
    bool is_complete = false;
};

/// If `frames` is given, it gets the registers as they are in each of the calls.
Backtrace unwind(Registers registers, AddressSpace& space, MemoryCopy& memory,
                 std::vector<Registers>* frames = nullptr);

}  // namespace debugger_stop
