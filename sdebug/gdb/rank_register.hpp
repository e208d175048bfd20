// `$_rank` is a register that sdebug adds to each process. Unlike a convenience variable, a register follows
// the selected thread, and in a breakpoint's condition the thread that has hit it.
#pragma once

#include "debugger_stop/base/rank_set.hpp"
#include "sdebug/gdb/remote_packets.hpp"

namespace debugger_stop {

/// Adds the register to a target description.
void describe_rank_register(std::string& xml);

/// The reply, if `request` reads or writes the register.
std::optional<Packet> access_rank_register(const Packet& request, Rank rank);

/// gdbserver evaluates the conditions of a Z packet, and does not know the register. This puts in its value.
void substitute_rank_register(Packet& insertion, Rank rank);

}  // namespace debugger_stop
