#pragma once

#include <string>

#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/protocol/contact.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "spank/starter/srun.hpp"

namespace debugger_stop::testing {

/// Defines srun's MPIR symbols, and fills them as srun does for a step that it has launched.
Spawn pretend_to_launch(unsigned nodes, unsigned ranks_per_node);

/// What the helper on one of that step's nodes would say first.
Hello hello_of(unsigned node, unsigned ranks_per_node);

/// Connects to the starter that was configured last, on loopback, and sends the helpers' token.
Fd call_starter(const Contact& contact);
Contact published_contact();

}  // namespace debugger_stop::testing
