#pragma once

#include "debugger_stop/inspect/runtimes/paused_runtime.hpp"
#include "debugger_stop/inspect/threads/all_paused.hpp"
#include "debugger_stop/inspect/unwind/stack_collector.hpp"

namespace debugger_stop {

/// What a process's stacks say about its use of MPI.
struct CallInProgress {
    std::string name;  ///< Empty if no thread is in MPI.
    Frame caller;
    CallContext context;
    bool is_polling = false;         ///< It is in the runtime's loop for waiting, and not computing.
    bool has_called_back = false;    ///< Into the program, from within the call.
    bool has_other_threads = false;  ///< Of the program's own, which could call MPI too.
    std::string obstacle;            ///< Why a thread could not be seen to be outside MPI.
    std::size_t progress_mark = 0;
};

/// If several threads are in MPI, this is the call of the first.
CallInProgress find_call(ThreadStacks& stacks, std::span<const PausedThread> threads,
                         const PausedRuntime& runtime, StackCollector& collector);

}  // namespace debugger_stop
