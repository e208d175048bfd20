#pragma once

#include "debugger_stop/model/profile.hpp"

namespace debugger_stop {

/// The ranks that wait in MPI less than half as much as the median rank does, if that waits a quarter of its
/// time or more, and the difference is more than chance would give.
RankSet find_stragglers(const Profiles& profiles);

}  // namespace debugger_stop
