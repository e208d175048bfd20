#pragma once

#include <set>

#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/protocol/starter.hpp"

namespace debugger_stop {

enum class ToolInterface { mpir, mpi2dd };

/// Has the helpers let go of the ranks while a tool is attached to srun, because a process can have only one
/// tracer.
class ToolPresence {
public:
    /// Returns how many helpers got the message.
    using Broadcast = std::function<std::size_t(const StarterMessage&)>;

    /// `on_released` is called when is_releasing() becomes false.
    ToolPresence(EventLoop& loop, Broadcast broadcast, Callback on_released)
        : broadcast_(std::move(broadcast)), on_released_(std::move(on_released)), timeout_(loop) {}

    /// Returns false if it was there already.
    bool arrive(ToolInterface interface, ToolAttached order);
    void leave(ToolInterface interface);
    void handle_released();

    /// The tool must not be told yet that it may attach to the ranks.
    bool is_releasing() const { return awaited_ > 0; }

private:
    Broadcast broadcast_;
    Callback on_released_;
    std::set<ToolInterface> present_;
    std::size_t awaited_ = 0;
    Timer timeout_;
};

}  // namespace debugger_stop
