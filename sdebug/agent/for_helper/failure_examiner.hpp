#pragma once

#include <optional>

#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "debugger_stop/protocol/inspection.hpp"
#include "sdebug/agent/for_helper/failure_arguments.hpp"

namespace debugger_stop {

/// Answers ExamineFailure. The frames are yet to be named.
class FailureExaminer {
public:
    explicit FailureExaminer(BinaryCache& binaries) : binaries_(binaries) {}

    /// Nothing if the program will go on after its exception.
    std::optional<FailedStack> examine(const ExamineFailure& question, bool with_variables);

private:
    std::optional<FailedStack> examine_exception(ThreadStacks& threads, const ExamineFailure& question);

    BinaryCache& binaries_;
    StackCollector outside_mpi_;
    StackCollector with_mpi_{StackCollector::Detail::with_mpi};
    FailureArguments arguments_;
};

}  // namespace debugger_stop
