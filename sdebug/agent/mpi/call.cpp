#include "sdebug/agent/mpi/call.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "debugger_stop/inspect/names.hpp"
#include "debugger_stop/text.hpp"

namespace debugger_stop {
namespace {

bool is_programs_own(const Backtrace::Call& call) {
    return call.location.binary == nullptr || !is_run_time_library(call.location.binary->name());
}

}  // namespace

CallInProgress find_call(AddressSpace& space, std::span<const PausedThread> threads, StackNamer& namer) {
    CallInProgress found;
    for (const PausedThread& paused : threads) {
        const ThreadStack stack = capture_thread(space, paused.thread, [&](pid_t, const Look& look) {
            if (paused.registers) look(*paused.registers);
            return paused.obstacle;
        });
        const auto& calls = stack.backtrace.calls;
        const auto outermost = std::find_if(calls.rbegin(), calls.rend(), [&](const Backtrace::Call& call) {
            return !namer.mpi_call_at(call.location).empty();
        });
        if (outermost == calls.rend() || !found.name.empty()) {
            found.has_other_threads |= !stack.obstacle.empty() || std::ranges::any_of(calls, is_programs_own);
            if (paused.thread == space.process()) found.obstacle = stack.obstacle;
            continue;
        }
        const Backtrace::Call& caller = outermost.base() != calls.end() ? *outermost.base() : *outermost;
        found.name = namer.mpi_call_at(outermost->location);
        found.caller = outermost.base() != calls.end() ? caller.location : Location{};
        found.workspace = {paused.registers.value_or(Registers{}), calls.front().stack_pointer,
                           caller.stack_pointer};
        found.has_called_back = std::any_of(std::next(outermost), calls.rend(), is_programs_own);
        found.obstacle = paused.obstacle;
        found.progress_mark = namer.progress_mark(stack, paused.thread == space.process());
    }
    return found;
}

std::string place_of(Location caller) {
    if (caller.binary == nullptr) return "";
    const Frame frame = caller.binary->frames_at(caller.address).back();
    return frame.line > 0 ? fmt::format("{}:{}", file_name(frame.file), frame.line) : frame.function;
}

}  // namespace debugger_stop
