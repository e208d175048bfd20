#pragma once

#include "debugger_stop/inspect/values/native_frame.hpp"

namespace debugger_stop {

/// Where the frame's thread has the thread-local variables of the frame's file. Throws Unavailable.
Address thread_local_block(const NativeFrame& frame);

}  // namespace debugger_stop
