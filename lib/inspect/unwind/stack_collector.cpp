#include "debugger_stop/inspect/unwind/stack_collector.hpp"

#include <algorithm>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/model/recording.hpp"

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

Frame unnamed_frame(Location location) {
    if (location.binary == nullptr) return Frame::remark("code from no file");
    return {.module = location.binary->name(),
            .code = CodeAddress{location.binary->identity(), location.address, location.binary->has_dwarf()}};
}

ProcessStacks StackCollector::collect(ThreadStacks& captured) {
    const ProcessImage& image = captured.space().image();
    ProcessStacks stacks;
    bool any_was_read = false;
    for (const pid_t thread : captured.threads()) {
        const ThreadStack& stack = captured.of(thread);
        if (stack.backtrace.calls.empty()) {
            stacks.obstacle = stack.obstacle;
            if (image.has_ended(thread)) continue;
        }
        stacks.threads[thread] = frames_of(stack);
        stacks.longest_pause = std::max(stacks.longest_pause, stack.pause);
        any_was_read |= !stack.backtrace.calls.empty();
    }
    if (!any_was_read) stacks.threads.clear();
    return stacks;
}

const std::string& StackCollector::function_at(Location location) {
    auto& function = descriptions_[location].function;
    if (function) return *function;
    const Binary::Symbol* symbol =
        location.binary != nullptr ? location.binary->symbol_at(location.address) : nullptr;
    return function.emplace(symbol != nullptr ? source_name(symbol->name) : "");
}

const std::string& StackCollector::mpi_call_at(Location location) {
    auto& call = descriptions_[location].mpi_call;
    if (call) return *call;
    Binary* binary = location.binary;
    const bool is_library = binary != nullptr && is_mpi_library(binary->name());
    const bool has_mpi = is_library || (binary != nullptr && binary->defines("MPI_Init"));
    // A program may well have a function of its own called mpi_setup.
    const bool may_be_mpi = has_mpi && (is_library || function_at(location).starts_with("MPI_") ||
                                        function_at(location).starts_with("PMPI_"));
    return call.emplace(may_be_mpi ? mpi_call_name(function_at(location)) : "");
}

/// The symbols of a dynamically linked program are not read for this.
bool StackCollector::is_start_up(Location location) {
    const Binary* binary = location.binary;
    if (binary == nullptr) return false;
    if (binary->is_entry_point(location.address)) return true;
    // libc exports few of its start-up functions, so those have no names here.
    if (file_name(binary->name()).starts_with("libc.so") ||
        file_name(binary->name()).starts_with("libpthread"))
        return function_at(location).empty() || is_start_up_function(function_at(location));
    return binary->is_static_program() && is_start_up_function(function_at(location));
}

std::uint32_t StackCollector::frame_at(Location location) {
    auto& frame = descriptions_[location].frame;
    if (frame) return *frame;
    const bool is_folded_call = detail_ != Detail::full && !mpi_call_at(location).empty();
    frame = merger_.intern(is_folded_call ? Frame{mpi_call_at(location), "", 0, location.binary->name()}
                                          : unnamed_frame(location));
    locations_[*frame] = location;
    return *frame;
}

std::vector<std::uint32_t> StackCollector::frames_of(const ThreadStack& stack) {
    std::vector<Location> calls;
    for (auto call = stack.backtrace.calls.rbegin(); call != stack.backtrace.calls.rend(); ++call) {
        calls.push_back(call->location);
        if (detail_ == Detail::full || mpi_call_at(call->location).empty()) continue;
        // The call is shown as MPI's own, and not as that of the recorder through which it has passed.
        const auto real = std::find_if(call, stack.backtrace.calls.rend(), [&](const Backtrace::Call& inner) {
            return mpi_call_at(inner.location) == mpi_call_at(call->location) &&
                   file_name(inner.location.binary->name()) != recording::library_name;
        });
        if (real != stack.backtrace.calls.rend()) calls.back() = real->location;
        break;
    }

    std::vector<std::optional<Location>> shown(calls.begin(), calls.end());
    if (detail_ != Detail::full) {
        const auto own =
            std::ranges::find_if_not(calls, [this](Location location) { return is_start_up(location); });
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
        frames.push_back(shown[i] ? frame_at(*shown[i]) : remark("deep recursion"));
    }
    return frames;
}

}  // namespace debugger_stop
