// MPI_Abort and the fatal errors of Open MPI and of MPICH's family.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/inspect/symbols/address_space.hpp"
#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "debugger_stop/protocol/inspection.hpp"

namespace debugger_stop {

struct FatalEntry {
    Address address = 0;
    Breakpoint::Purpose purpose = Breakpoint::Purpose::mpi_abort;
};

/// The functions of an MPI that only a process which is about to end calls. An error that the program handles
/// passes through none of them. Empty if the file is no MPI.
std::vector<FatalEntry> find_fatal_entries(Binary& binary);

struct MpiFailure {
    std::string cause;
    std::string call;  ///< Empty if only the stack tells.
    std::string text;
};

/// For a thread that is at the first instruction of one of those.
MpiFailure read_mpi_failure(Breakpoint::Purpose purpose, const Registers& registers, MemoryCopy& memory);

/// For a thread that exits. A call before MPI_Init may come before the breakpoints are in.
std::optional<MpiFailure> find_uninitialized_call(const ThreadStack& stack, StackCollector& collector);

}  // namespace debugger_stop
