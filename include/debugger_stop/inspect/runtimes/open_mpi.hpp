// Open MPI's queue library finds the requests, but much of what it says of them is wrong:
//
//   - One under MPI_Waitall shows as complete, and an inactive persistent receive as matched.
//   - It finds a peer's world rank by comparing pointers, in quadratic time. That fails for
//     intercommunicators, and once Open MPI has connected to the peer through only one communicator.
//   - It hides the messages of collectives, and cannot see a probe.
//
// So we read each request that it names ourselves, by the same types.
#pragma once

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/inspect/runtimes/mpi_call.hpp"
#include "debugger_stop/inspect/runtimes/queue_library.hpp"

namespace debugger_stop {

bool is_open_mpi(const MpiSymbols& image);
bool open_mpi_has_started(const MpiSymbols& image);

/// Like walk_queues, this belongs under run_confined. `workspace` tells which requests are awaited.
QueueReading read_open_mpi_queues(const std::string& library, QueueTarget target,
                                  const CallContext& workspace);

/// For an Open MPI without DWARF: a binary with its types, compiled from the headers that were installed
/// beside its queue `library`. Throws unless they fit the build that the process runs.
std::unique_ptr<Binary> compile_open_mpi_types(const MpiSymbols& image, std::string_view library,
                                               Duration timeout);

}  // namespace debugger_stop
