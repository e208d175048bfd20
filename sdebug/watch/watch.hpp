#pragma once

#include <string>
#include <string_view>

#include "sdebug/commands/invocation.hpp"

namespace debugger_stop {

ExitStatus run_watch(const Invocation& invocation);

/// The reports name srun's options. Those of `sdebug watch` are the same without "debugger-".
std::string in_terms_of_watch(std::string_view line);

}  // namespace debugger_stop
