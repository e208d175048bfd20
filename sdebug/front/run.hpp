#pragma once

#include <optional>
#include <span>

namespace debugger_stop {

/// `sdebug run`: becomes the program, or returns an exit status, or nothing if help is asked for. `arguments`
/// are followed by a null.
std::optional<int> run_as_rank(std::span<char*> arguments, const char* recorder);

}  // namespace debugger_stop
