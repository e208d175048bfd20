#pragma once

#include "debugger_stop/model/profile.hpp"

namespace debugger_stop {

/// The ranks that spend at least a quarter of their time less in MPI than the median rank does, where that is
/// more than chance would give.
RankSet find_stragglers(const Profiles& profiles);

}  // namespace debugger_stop
