// What an agent can be asked to do. Each is in a file of its own.
#pragma once

#include <csignal>

#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

/// Slurm sends these to all steps of a job, as with sbatch --signal. They are not meant for us.
inline const std::vector<int> signals_for_the_job{SIGHUP, SIGINT, SIGUSR1, SIGUSR2};

std::string node_name();
void tell_sdebug(const AgentMessage& message);

Listing list_ranks(NodeStep& step);
StateChange set_state(NodeStep& step, const SetState& task);
Stacks take_stacks(NodeStep& step, const TakeStacks& task, BinaryCache& binaries);
RankLooks look_into_mpi(NodeStep& step, const LookIntoMpi& task);
Findings check_node(const CheckNode& check);

/// Answers, and then relays between sdebug and the gdbservers until all have ended.
void serve_debugger(NodeStep& step, const Debug& debug);
void remove_traps(const RemoveTraps& task);

}  // namespace debugger_stop
