// Which processes on this node are which ranks.
#pragma once

#include "debugger_stop/protocol/agent.hpp"
#include "debugger_stop/protocol/local.hpp"
#include "sdebug/agent/helper_link.hpp"

namespace debugger_stop {

/// The ranks that a request's resolver means. Their pids come from the helper where it knows them, because a
/// process can rewrite its own environment. Otherwise tasks come from slurmstepd, and a launcher's ranks from
/// the processes.
RankList find_ranks(const HelperLink& helper, const Request& request);

/// Whether a launcher beneath one of these tasks has ranks.
bool have_launched_ranks(const RankList& tasks);

LaunchSurvey survey_launches(const Request& request, const FindLaunches& question);

/// The program that a container's starter runs, or else the process itself.
pid_t through_container(pid_t process);

}  // namespace debugger_stop
