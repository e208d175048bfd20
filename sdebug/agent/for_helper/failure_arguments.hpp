#pragma once

#include "debugger_stop/inspect/unwind/capture.hpp"
#include "debugger_stop/inspect/unwind/stack_collector.hpp"

namespace debugger_stop {

/// Reads the arguments of a failing thread's frames, and for a snapshot their locals. That takes DWARF, which
/// may be slow or damaged, and the stack is worth more. So a child does it, with a limit on its time.
class FailureArguments {
public:
    /// `frames` are those that a StackCollector has made of `shown`, which is the outer part of `whole`.
    void add(std::vector<Frame>& frames, ThreadStacks& threads, ThreadStack& whole, const ThreadStack& shown,
             StackCollector::Detail detail, WantedVariables wanted);

private:
    std::chrono::steady_clock::duration time_left_ = std::chrono::seconds(2);
    std::chrono::steady_clock::time_point last_use_;
};

}  // namespace debugger_stop
