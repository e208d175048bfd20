#pragma once

#include <memory>

#include "sdebug/commands/invocation.hpp"
#include "sdebug/transport/connection.hpp"

namespace debugger_stop {

/// Whether the user means the job that we run in.
bool is_own_job(const Invocation& invocation);

/// Waits until the step or launch that the user means has started all its ranks. A step that is named must be
/// running, unless --wait was given. Null if we are part of a batch script that is waiting for us, and so
/// will launch nothing.
std::shared_ptr<Connection> await_launch(const Invocation& invocation);

}  // namespace debugger_stop
