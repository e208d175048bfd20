#pragma once

namespace debugger_stop {

/// The agent's side of protocol/inspection.hpp. It runs outside the job's cgroups, so it starts no program
/// and loads no library that the job names, and its user cannot attach to it.
[[noreturn]] void serve_helper();

}  // namespace debugger_stop
