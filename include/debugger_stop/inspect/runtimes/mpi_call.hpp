#pragma once

#include "debugger_stop/inspect/unwind/stack_collector.hpp"

namespace debugger_stop {

/// Where a thread that is inside MPI keeps what it works on.
struct CallContext {
    Registers registers;
    Address stack_begin = 0;  ///< The frames of the call, and of all that it has called.
    Address stack_end = 0;
    /// What the call itself has put into registers, to have it again after each turn of its loop for waiting.
    std::vector<Address> kept;
};

/// What a process's stacks say about its use of MPI.
struct CallInProgress {
    std::string name;  ///< Empty if no thread is in MPI.
    Location caller;
    CallContext workspace;
    bool is_polling = false;         ///< It is in Open MPI's loop for waiting, and not computing.
    bool has_called_back = false;    ///< Into the program, from within the call.
    bool has_other_threads = false;  ///< Of the program's own, which could call MPI too.
    std::string obstacle;            ///< Why a thread could not be seen to be outside MPI.
    std::size_t progress_mark = 0;
};

struct PausedThread {
    pid_t thread = 0;
    std::optional<Registers> registers;
    std::string obstacle;  ///< If it could not be paused.
};

/// If several threads are in MPI, this is the call of the first.
CallInProgress find_call(AddressSpace& space, std::span<const PausedThread> threads, StackNamer& namer);

/// "halo.c:41", or the function's name where there is no line.
std::string place_of(Location caller);

}  // namespace debugger_stop
