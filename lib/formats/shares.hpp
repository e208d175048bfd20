#pragma once

#include "debugger_stop/model/profile.hpp"

namespace debugger_stop {

/// "rank 2: 97% in forces (md.c:11); ranks 0-1,3: 90% waiting in MPI_Allreduce (md.c:23)". The stragglers
/// come first. It is safe for a terminal.
std::string shares_of_time(const Profiles& profiles, const RankSet& stragglers);

}  // namespace debugger_stop
