// The words of crash and hang reports. Their length is bounded, however many ranks there are.
#pragma once

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

using Lines = std::vector<std::string>;

/// The snapshot's stacks are those of the ranks that have not crashed.
Lines crash_report(const Snapshot& snapshot);
Lines child_crash_report(const Snapshot& snapshot);
Lines stacks_report(Lines headlines, const Snapshot& snapshot);

}  // namespace debugger_stop
