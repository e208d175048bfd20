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
    Registers registers;  ///< That it was unwound from.
};

/// Enough for a full stack of 8 MiB in the smallest frames.
inline constexpr std::size_t most_calls_in_a_stack = 600'000;

/// If `frames` is given, it gets the registers as they are in each of the calls.
Backtrace unwind(Registers registers, AddressSpace& space, MemoryCopy& memory,
                 std::vector<Registers>* frames = nullptr, std::size_t most_calls = most_calls_in_a_stack);

}  // namespace debugger_stop
