#include "debugger_stop/inspect/unwind/stack_collector.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"

namespace debugger_stop {
namespace {

/// Even a full stack is cut in the middle beyond this.
constexpr std::size_t most_frames = 2000;

}  // namespace

std::vector<std::optional<Location>> fold_recursion(std::span<const Location> calls) {
    constexpr std::size_t longest_cycle = 8;
    constexpr std::size_t fewest_turns = 4;
    std::vector<std::optional<Location>> result;
    while (!calls.empty()) {
        std::size_t kept = 1;
        std::size_t taken = 1;
        for (std::size_t cycle = 1; cycle <= longest_cycle && taken == 1; ++cycle) {
            std::size_t run = cycle;
            while (run < calls.size() && calls[run] == calls[run - cycle]) ++run;
            if (run >= fewest_turns * cycle) std::tie(kept, taken) = std::pair(cycle, run - run % cycle);
        }
        result.insert(result.end(), calls.begin(), calls.begin() + static_cast<std::ptrdiff_t>(kept));
        if (taken > kept) result.emplace_back();
        calls = calls.subspan(taken);
    }
    return result;
}

const std::string& StackNamer::function_at(Location location) {
    auto& function = descriptions_[location].function;
    if (!function)
        function = location.binary != nullptr ? location.binary->function_at(location.address) : "";
    return *function;
}

const std::string& StackNamer::mpi_call_at(Location location) {
    auto& call = descriptions_[location].mpi_call;
    if (call) return *call;
    Binary* binary = location.binary;
    const bool is_library = binary != nullptr && is_mpi_library(binary->name());
    const bool has_mpi = is_library || (binary != nullptr &&
                                        (binary->address_of("MPI_Init") || binary->address_of("PMPI_Init")));
    // A program may well have a function of its own called mpi_setup.
    const bool may_be_mpi = has_mpi && (is_library || function_at(location).starts_with("MPI_") ||
                                        function_at(location).starts_with("PMPI_"));
    return call.emplace(may_be_mpi ? mpi_call_name(function_at(location)) : "");
}

void StackNamer::append_frames(Location location, std::vector<std::uint32_t>& frames) {
    Description& description = descriptions_[location];
    if (description.frames.empty()) {
        const std::string module = location.binary != nullptr ? location.binary->name() : "";
        std::vector<Frame> named{{function_at(location), "", 0, module}};
        if (!style_.full && !mpi_call_at(location).empty()) {
            named.front().function = mpi_call_at(location);
        } else if (style_.with_lines && location.binary != nullptr) {
            named = location.binary->frames_at(location.address);
        }
        for (Frame& frame : named) {
            // An offset in the file is the same in every rank, and addr2line takes it.
            if (frame.function.empty())
                frame.function =
                    module.empty() ? "(code from no file)" : fmt::format("{:#x}", location.address);
            description.frames.push_back(merger_.intern(frame));
        }
    }
    frames.insert(frames.end(), description.frames.begin(), description.frames.end());
}

std::vector<std::uint32_t> StackNamer::frames_of(const ThreadStack& stack) {
    std::vector<Location> calls;
    for (auto call = stack.backtrace.calls.rbegin(); call != stack.backtrace.calls.rend(); ++call) {
        calls.push_back(call->location);
        if (!style_.full && !mpi_call_at(call->location).empty()) break;
    }

    // Since glibc 2.41, every call that can wait ends in the same few functions.
    while (!style_.full && calls.size() > 1 &&
           function_at(calls.back()).find("_syscall_cancel") != std::string::npos)
        calls.pop_back();

    std::vector<std::optional<Location>> shown(calls.begin(), calls.end());
    if (!style_.full) {
        // Without libc's debug symbols, its start-up functions have no names.
        const auto own = std::ranges::find_if_not(calls, [&](Location location) {
            const std::string& function = function_at(location);
            return is_start_up_function(function) ||
                   (function.empty() && location.binary != nullptr &&
                    file_name(location.binary->name()).starts_with("libc.so"));
        });
        shown = fold_recursion(own == calls.end() || !stack.obstacle.empty()
                                   ? calls
                                   : std::span<const Location>(own, calls.end()));
    }

    std::vector<std::uint32_t> frames;
    if (!stack.obstacle.empty()) frames.push_back(remark("callers unknown: " + stack.obstacle));
    for (std::size_t i = 0; i < shown.size(); ++i) {
        if (i == most_frames / 2 && shown.size() > most_frames) {
            i = shown.size() - most_frames / 2;
            frames.push_back(remark("frames left out"));
        }
        shown[i] ? append_frames(*shown[i], frames) : frames.push_back(remark("deep recursion"));
    }
    return frames;
}

std::size_t StackNamer::progress_mark(const ThreadStack& stack, bool is_main_thread) {
    std::size_t mark = 0;
    const auto mix = [&](std::size_t value) { mark = mark * 1'000'003 + value; };
    // The main thread starts in the program.
    const Binary* program = is_main_thread && stack.backtrace.is_complete
                                ? stack.backtrace.calls.back().location.binary
                                : nullptr;
    if (is_main_thread && program == nullptr && !stack.backtrace.calls.empty()) {
        // This stands for the callers that are not known.
        mix(stack.memory.digest_from(stack.backtrace.calls.back().stack_pointer));
    }
    const Backtrace::Call* innermost_of_program = nullptr;
    for (auto call = stack.backtrace.calls.rbegin(); call != stack.backtrace.calls.rend(); ++call) {
        if (!mpi_call_at(call->location).empty()) break;
        mix(call->location.address);
        if (program != nullptr && call->location.binary == program) innermost_of_program = &*call;
    }
    if (innermost_of_program != nullptr) {
        mix(stack.memory.digest_from(innermost_of_program->stack_pointer));
        if (innermost_of_program == stack.backtrace.calls.data()) mix(innermost_of_program->registers_digest);
    }
    return mark;
}

}  // namespace debugger_stop
