#pragma once

#include "debugger_stop/inspect/unwind/unwind.hpp"

namespace debugger_stop {

/// Unoptimised code is unwound by way of the frame pointer, which /proc does not show. This looks for it on
/// the stack. The stack also holds the frames of calls that have returned, so a place counts only if the code
/// confirms it, and unwinding from there reaches the thread's first function.
std::optional<Backtrace> unwind_without_frame_pointer(const Registers& registers, AddressSpace& space,
                                                      MemoryCopy& memory);

}  // namespace debugger_stop
