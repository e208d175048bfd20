#pragma once

#include <optional>
#include <string>

#include "debugger_stop/inspect/unwind/stack_collector.hpp"

namespace debugger_stop {

/// A call in which a thread waits for PyTorch's communication.
struct PyTorchCall {
    enum class Kind : std::uint8_t { collective, send, receive, other };

    /// What the program has called: "all_reduce", "backward" or "wait".
    std::string name;
    Kind kind = Kind::other;
    /// Its innermost Python frame in torch.distributed. Such a call waits for what it has started itself.
    std::optional<std::size_t> distributed_frame;

    static std::optional<PyTorchCall> of(const ThreadStack& stack, StackCollector& collector);
};

/// Whether a running Python thread's innermost frames are those of a computation, and not of the interpreter
/// or of asking CUDA or c10d for news.
bool computes_in_a_library(const ThreadStack& stack, StackCollector& collector);

/// Whether it is one of the threads that gloo, NCCL's group and the store have for themselves.
bool serves_process_group(const ThreadStack& stack, StackCollector& collector);

}  // namespace debugger_stop
