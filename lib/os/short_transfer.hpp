#pragma once

#include "debugger_stop/os/system_call.hpp"

namespace debugger_stop {

/// Whether a call of this number may return early, with a count, when a signal is pending.
bool is_transfer(long number);

/// Takes a tracee that is about to return from `call` with these registers. If the call would have gone on
/// but for a signal, this injects a call that moves the rest, and returns the sum.
void finish_transfer(pid_t thread, const SystemCall& call, const Registers& registers);

}  // namespace debugger_stop
