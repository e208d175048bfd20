#pragma once

#include <memory>

#include "sdebug/commands/invocation.hpp"
#include "sdebug/transport/connection.hpp"

namespace debugger_stop {

/// Finds the step or launch that the user means, waiting for it if asked to. Throws an error that says why
/// there is none. root becomes the job's owner here.
///
/// Where it took a side step to find out that this one is stopped, the connection goes on using it.
std::shared_ptr<Connection> connect_to_chosen_step(const Invocation& invocation);

}  // namespace debugger_stop
