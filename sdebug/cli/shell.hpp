#pragma once

#include "sdebug/commands/invocation.hpp"

namespace debugger_stop {

ExitStatus run_shell(const Invocation& invocation);

}  // namespace debugger_stop
