// A recorder knows only what its own rank has started and seen to end. Comparing the ranks' counts tells the
// rest: which messages nobody has received, and who is late for a collective or has called another.
#pragma once

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

/// Call it once on a snapshot with activities. It
///
///   - marks the recorded operations that have their counterparts, and drops the sends that are done;
///   - adds each other message that has not been received to its receiver's unexpected queue;
///   - finds who can answer each wildcard, and who is late for each collective;
///   - finds the mismatched collectives.
void reconcile(Snapshot& snapshot);

}  // namespace debugger_stop
