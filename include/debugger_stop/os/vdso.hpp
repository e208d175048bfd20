// The unused end of a process's vDSO, in which we keep a few bytes. No program reads them.
#pragma once

#include <optional>

#include "debugger_stop/os/processor.hpp"

namespace debugger_stop {

/// Where processor::injected_call_code() belongs. The bytes before it are free too. Nothing unless the
/// process has a 64-bit vDSO.
std::optional<Address> spare_place_in_vdso(pid_t process);

}  // namespace debugger_stop
