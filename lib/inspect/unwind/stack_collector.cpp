#include "debugger_stop/inspect/unwind/stack_collector.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

/// Even a full stack is cut in the middle beyond this.
constexpr std::size_t most_frames = 2000;

}  // namespace

std::vector<std::optional<std::size_t>> fold_recursion(std::span<const std::uint32_t> frames) {
    constexpr std::size_t longest_cycle = 8;
    constexpr std::size_t fewest_turns = 4;
    std::vector<std::optional<std::size_t>> result;
    for (std::size_t place = 0; !frames.empty();) {
        std::size_t kept = 1;
        std::size_t taken = 1;
        for (std::size_t cycle = 1; cycle <= longest_cycle && taken == 1; ++cycle) {
            std::size_t run = cycle;
            while (run < frames.size() && frames[run] == frames[run - cycle]) ++run;
            if (run >= fewest_turns * cycle) std::tie(kept, taken) = std::pair(cycle, run - run % cycle);
        }
        result.append_range(std::views::iota(place, place + kept));
        if (taken > kept) result.emplace_back();
        frames = frames.subspan(taken);
        place += taken;
    }
    return result;
}

Frame unnamed_frame(Location location) {
    if (location.binary == nullptr) return Frame::remark("code from no file");
    return {.module = location.binary->name(),
            .code = CodeAddress{location.binary->identity(), location.address, location.binary->has_dwarf()}};
}

ProcessStacks StackCollector::collect(
    ThreadStacks& captured, const std::function<std::vector<std::uint32_t>(pid_t)>& frames_of_thread) {
    const ProcessImage& image = captured.space().image();
    ProcessStacks stacks;
    bool any_was_read = false;
    for (const pid_t thread : captured.threads()) {
        const ThreadStack& stack = captured.of(thread);
        if (stack.backtrace.calls.empty()) {
            stacks.obstacle = stack.obstacle;
            if (image.has_ended(thread)) continue;
        }
        stacks.threads[thread] = frames_of_thread ? frames_of_thread(thread) : frames_of(stack);
        stacks.longest_pause = std::max(stacks.longest_pause, stack.pause);
        any_was_read |= !stack.backtrace.calls.empty();
    }
    if (!any_was_read) stacks.threads.clear();
    return stacks;
}

const std::string& StackCollector::function_at(Location location) {
    auto& function = descriptions_[location].function;
    if (function) return *function;
    const auto symbol =
        location.binary != nullptr ? location.binary->symbol_at(location.address) : std::nullopt;
    return function.emplace(symbol ? source_name(symbol->name) : "");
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
    if (is_c_library(binary->name()) || file_name(binary->name()).starts_with("libpthread"))
        return function_at(location).empty() || is_start_up_function(function_at(location));
    return binary->is_static_program() && is_start_up_function(function_at(location));
}

std::uint32_t StackCollector::frame_at(Location location) {
    auto& frame = descriptions_[location].frame;
    if (frame) return *frame;
    const bool is_folded_call = detail_ == Detail::folded && !mpi_call_at(location).empty();
    frame = merger_.intern(is_folded_call ? Frame{mpi_call_at(location), "", 0, location.binary->name()}
                                          : unnamed_frame(location));
    locations_[*frame] = location;
    return *frame;
}

/// Those that are to be shown, outermost first.
std::vector<Backtrace::Call> StackCollector::native_calls_of(const ThreadStack& stack) {
    std::vector calls(stack.backtrace.calls.rbegin(), stack.backtrace.calls.rend());
    if (detail_ == Detail::full) return calls;

    const auto is_in_recorder = [](const Backtrace::Call& call) {
        return call.location.binary != nullptr && is_recorder(call.location.binary->name());
    };
    const auto mpi_call = std::ranges::find_if(
        calls, [this](const Backtrace::Call& call) { return !mpi_call_at(call.location).empty(); });
    if (mpi_call != calls.end() && detail_ == Detail::folded) {
        // The call is shown as MPI's own, and not as that of the recorder through which it has passed.
        const auto real = std::find_if(mpi_call, calls.end(), [&](const Backtrace::Call& inner) {
            return mpi_call_at(inner.location) == mpi_call_at(mpi_call->location) && !is_in_recorder(inner);
        });
        if (real != calls.end()) mpi_call->location = real->location;
        calls.erase(mpi_call + 1, calls.end());
    }
    // It has only passed the call on, unless the thread is still in it.
    if (detail_ != Detail::folded && !calls.empty() && !is_in_recorder(calls.back()))
        std::erase_if(calls, is_in_recorder);
    const auto own = std::ranges::find_if_not(
        calls, [this](const Backtrace::Call& call) { return is_start_up(call.location); });
    if (own != calls.end() && stack.obstacle.empty()) calls.erase(calls.begin(), own);
    return calls;
}

/// Each Python frame follows the native frame that runs it, or takes its place.
StackCollector::Frames StackCollector::with_python_frames(std::span<const Backtrace::Call> calls,
                                                          const PythonStack& python) {
    Frames frames;
    std::size_t next = 0;
    const auto add_python_down_to = [&](Address stack_pointer) {
        for (; next < python.frames.size() && python.scopes[next].native_frame >= stack_pointer; ++next) {
            Frame frame = python.frames[next];
            if (!with_lines_) frame.line = 0;
            if (detail_ == Detail::full || !is_import_machinery(frame))
                frames.add(merger_.intern(frame), next);
        }
    };

    // The threads of libraries have no Python frames to miss.
    const auto is_plumbing = [&](const Backtrace::Call& call) {
        return python.has_interpreter && call.location.binary != nullptr &&
               is_python_plumbing(call.location.binary->name());
    };
    if (!python.obstacle.empty() && std::ranges::any_of(calls, is_plumbing))
        frames.add(remark("no Python frames: " + python.obstacle));
    if (!python.remark.empty()) frames.add(remark(python.remark));
    const bool hides_plumbing = detail_ != Detail::full && python.obstacle.empty();
    bool has_hidden_frames = false;
    Address callers_stack_pointer = UINT64_MAX;
    for (const Backtrace::Call& call : calls) {
        // Where the callers are not known, their Python frames come before a library's.
        add_python_down_to(&call == calls.data() && !is_plumbing(call) ? call.stack_pointer
                                                                       : callers_stack_pointer);
        if (!is_plumbing(call) || !hides_plumbing) {
            frames.add(frame_at(call.location), call);
        } else if (python.frames.empty() && !std::exchange(has_hidden_frames, true)) {
            frames.add(remark("the interpreter, outside any Python code"));
        }
        callers_stack_pointer = call.stack_pointer;
    }
    const bool is_cut_at_mpi =
        detail_ == Detail::folded && !calls.empty() && !mpi_call_at(calls.back().location).empty();
    if (!is_cut_at_mpi) add_python_down_to(0);
    return frames;
}

std::uint32_t StackCollector::with_variables(std::uint32_t number, std::vector<FrameVariable> variables) {
    if (variables.empty()) return number;
    Frame frame = merger_.frame(number);
    frame.variables = std::move(variables);
    const std::uint32_t added = merger_.intern(frame);
    locations_[added] = locations_[number];
    return added;
}

std::vector<std::uint32_t> StackCollector::frames_of(const ThreadStack& stack,
                                                     const VariablesOf& variables_of) {
    const Frames all = with_python_frames(native_calls_of(stack), stack.python);
    const auto shown = detail_ == Detail::full
                           ? std::vector<std::optional<std::size_t>>(
                                 std::from_range, std::views::iota(std::size_t{0}, all.numbers.size()))
                           : fold_recursion(all.numbers);
    const auto frame_in = [&](std::size_t place) {
        const auto& source = all.sources[place];
        return variables_of && source ? with_variables(all.numbers[place], variables_of(*source))
                                      : all.numbers[place];
    };

    std::vector<std::uint32_t> frames;
    if (!stack.obstacle.empty()) frames.push_back(remark("callers unknown: " + stack.obstacle));
    for (std::size_t i = 0; i < shown.size(); ++i) {
        if (i == most_frames / 2 && shown.size() > most_frames) {
            i = shown.size() - most_frames / 2;
            frames.push_back(remark("frames left out"));
        }
        frames.push_back(shown[i] ? frame_in(*shown[i]) : remark("deep recursion"));
    }
    return frames;
}

}  // namespace debugger_stop
