#include "debugger_stop/inspect/runtimes/mpi_call.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/inspect/threads/position.hpp"

namespace debugger_stop {
namespace {

bool is_own_call(const Backtrace::Call& call) { return is_programs_own(call.location); }

/// For a thread that could not be paused, or that a pause would have disturbed.
ThreadStack capture_unpaused(ThreadStacks& stacks, const PausedThread& paused) {
    auto stack = stacks.capture_sleeping(paused.thread);
    if (stack) return std::move(*stack);
    return {.thread = paused.thread,
            .obstacle = paused.obstacle.empty() ? "it has just woken up" : paused.obstacle,
            .memory = MemoryCopy(stacks.space().image())};
}

/// One thread's stack, which is counted from its innermost frame.
class ThreadInMpi {
public:
    ThreadInMpi(ThreadStacks& stacks, const PausedThread& paused, const PausedRuntime& runtime,
                StackCollector& collector)
        : stack(paused.registers ? stacks.capture_stopped(paused.thread, *paused.registers)
                                 : capture_unpaused(stacks, paused)) {
        for (std::size_t frame = 0; frame < calls.size(); ++frame) {
            const Location location = calls[frame].location;
            if (!collector.mpi_call_at(location).empty()) call = frame;
            if (runtime.is_wait_loop(collector.function_at(location))) polling = frame;
        }
    }

    std::size_t caller() const { return std::min(call.value() + 1, calls.size() - 1); }

    CallContext context(AddressSpace& space, const Registers& registers) const {
        CallContext found{registers, calls.front().stack_pointer, calls[caller()].stack_pointer};
        std::vector<Registers> frames;
        MemoryCopy memory(space.image());
        unwind(registers, space, memory, &frames);
        for (std::size_t frame = polling.value_or(*call) + 1; frame <= *call && caller() < frames.size();
             ++frame) {
            for (unsigned number = 0; number < Registers::count; ++number) {
                const auto& value = frames[frame].values[number];
                const auto& programs = frames[caller()].values[number];
                if (processor::is_preserved(number) && value && programs && value != programs)
                    found.kept.push_back(*value);
            }
        }
        return found;
    }

    const ThreadStack stack;
    const std::span<const Backtrace::Call> calls = stack.backtrace.calls;
    std::optional<std::size_t> call;     ///< The outermost of MPI's.
    std::optional<std::size_t> polling;  ///< The runtime's loop for waiting.
};

}  // namespace

CallInProgress find_call(ThreadStacks& stacks, std::span<const PausedThread> threads,
                         const PausedRuntime& runtime, StackCollector& collector) {
    AddressSpace& space = stacks.space();
    CallInProgress found;
    for (const PausedThread& paused : threads) {
        const ThreadInMpi thread(stacks, paused, runtime, collector);
        const bool is_main = paused.thread == space.image().main_thread();
        if (thread.call && found.name.empty()) {
            found.name = collector.mpi_call_at(thread.calls[*thread.call].location);
            const Position position = Position::of(thread.stack, collector);
            const Location caller =
                thread.caller() > *thread.call ? thread.calls[thread.caller()].location : Location{};
            found.caller = Position{.own_location = caller, .python_place = position.python_place}.place();
            if (paused.registers) found.context = thread.context(space, *paused.registers);
            found.is_polling = thread.polling.has_value();
            found.has_called_back = std::ranges::any_of(thread.calls.first(*thread.call), is_own_call);
            found.obstacle = paused.obstacle;
            found.progress_mark = ThreadDigest::of(thread.stack, position).state;
        } else {
            found.has_other_threads |=
                !thread.stack.obstacle.empty() || std::ranges::any_of(thread.calls, is_own_call);
            const auto is_in_mpi = [](const Backtrace::Call& call) {
                return call.location.binary != nullptr && is_mpi_library(call.location.binary->name());
            };
            if (is_main)
                found.obstacle = thread.polling && std::ranges::any_of(thread.calls, is_in_mpi)
                                     ? "it waits in an MPI call that has left no frame"
                                     : thread.stack.obstacle;
        }
    }
    return found;
}

}  // namespace debugger_stop
