#include "debugger_stop/inspect/threads/position.hpp"

#include <algorithm>

#include "debugger_stop/inspect/threads/pytorch_call.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {

namespace {

/// Whether the frame is in a compiled extension that its user may want the line of.
bool is_in_own_extension(const Backtrace::Call& call, const PythonStack& python) {
    Binary* binary = call.location.binary;
    return binary != nullptr && call.stack_pointer < python.scopes.back().native_frame &&
           !is_python_plumbing(binary->name()) && !is_pytorch_library(binary->name()) &&
           !binary->name().contains("-packages/") && binary->has_dwarf();
}

}  // namespace

bool is_programs_own(Location location) {
    return location.binary == nullptr || !is_run_time_library(location.binary->name());
}

Position Position::of(const ThreadStack& stack, StackCollector& collector) {
    const auto& calls = stack.backtrace.calls;
    Position position;
    const Binary* caller_of_mpi = nullptr;
    for (std::size_t frame = calls.size(); frame-- > 0;) {
        const Location location = calls[frame].location;
        if (const std::string& call = collector.mpi_call_at(location); !call.empty()) {
            if (position.call.empty() && is_local_call(call)) break;
            if (position.call.empty()) position.call = call;
            // Where MPI is linked in, its insides cannot be told from the program.
            if (location.binary == position.own_location.binary && !is_mpi_library(location.binary->name()))
                break;
            caller_of_mpi = position.own_location.binary;
            continue;
        }
        // MPI's transports are libraries of any name, and a program may replace the call by which MPI yields.
        const bool is_own = position.call.empty() ? is_programs_own(location)
                                                  : location.binary == caller_of_mpi &&
                                                        collector.function_at(location) != "sched_yield";
        if (is_own) position = {"", frame, location};
    }

    const auto own = own_python_frame(stack.python.frames);
    if (!own) return position;
    if (!position.own_frame || !is_in_own_extension(calls[*position.own_frame], stack.python))
        position.python_place = stack.python.frames[*own];
    if (position.call.empty()) position.call = PyTorchCall::of(stack, collector).value_or({}).name;
    return position;
}

Frame Position::place() const {
    if (python_place) return *python_place;
    return own_location.binary != nullptr ? unnamed_frame(own_location) : Frame();
}

ThreadDigest ThreadDigest::of(const ThreadStack& stack, const Position& position) {
    const auto& calls = stack.backtrace.calls;
    if (calls.empty()) return {};
    const bool waits = stack.asleep || !position.call.empty();
    const std::size_t first = waits ? position.own_frame.value_or(calls.size() - 1) : 0;

    ThreadDigest digest;
    for (std::size_t frame = first; frame < calls.size(); ++frame)
        digest.place = digest.place * 1'000'003 + calls[frame].pc;
    if (position.python_place) digest.place += position.python_place->line;

    constexpr std::size_t most_bytes = 32 << 10;
    const Address top = calls[first].stack_pointer;
    const std::size_t size = stack.backtrace.is_complete ? calls.back().stack_pointer - top : most_bytes;
    digest.state =
        stack.memory.digest_of(top, std::min(size, most_bytes)) * 31 + calls[first].registers_digest;
    return digest;
}

}  // namespace debugger_stop
