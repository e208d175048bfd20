// Looking at the ranks' operations, for `queues`, `deadlock` and `why`.
#pragma once

#include "sdebug/commands/invocation.hpp"
#include "sdebug/transport/connection.hpp"

namespace debugger_stop {

/// A small message leaves no trace in its sender, so this is how long one may take to arrive.
inline constexpr std::chrono::seconds time_to_arrive(1);

Snapshot read_operations(Connection& connection, const Invocation& invocation, bool with_calls);

/// The recorder's counts need no time to pass. If `first` shows a deadlock by those alone, this looks again
/// at once, and gives the confirmed snapshot if that still does.
std::optional<Snapshot> confirm_by_counts(Connection& connection, const Invocation& invocation,
                                          const Snapshot& first);

/// All that explain() needs. The frames are yet to be named.
Snapshot look_for_verdict(Connection& connection, const Invocation& invocation);

}  // namespace debugger_stop
