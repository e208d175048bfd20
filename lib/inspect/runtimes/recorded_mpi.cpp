#include "debugger_stop/inspect/runtimes/recorded_mpi.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/inspect/threads/all_paused.hpp"
#include "debugger_stop/inspect/threads/thread_wait.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "recorded_queues.hpp"

namespace debugger_stop {
namespace {

/// A rank that polls changes its recording all the time, so that one is read in a pause.
RecordingCopy whole_copy(const ProcessImage& image, Address address) {
    std::optional<RecordingCopy> copy = RecordingCopy::read(image, address);
    for (int tries = 0; !copy && tries < 20; ++tries) {
        if (tries > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        with_all_paused(image,
                        [&](std::span<const PausedThread>) { copy = RecordingCopy::read(image, address); });
    }
    if (!copy) throw Error("it was inside the recorder at every look");
    return std::move(*copy);
}

/// Those that have not returned; or else the last one, if that has polled in vain.
std::vector<std::size_t> current_calls(const RecordingCopy& copy) {
    std::vector<std::size_t> calls;
    for (std::size_t call = 0; call < copy.calls.size(); ++call) {
        if (copy.calls[call].is_active) calls.push_back(call);
    }
    if (calls.empty() && !copy.calls.empty() && copy.calls.front().is_poll) calls.push_back(0);
    return calls;
}

/// The caller's frames stay as they are while it waits, so they are unwound as they lie.
Location caller_of(const recording::Call& call, AddressSpace& space) {
    Registers registers{call.return_address - 1};
    registers.values[processor::stack_pointer] = call.stack_pointer;
    registers.values[processor::frame_pointer] = call.frame_pointer;
    const Location direct = space.locate(registers.pc).value_or(Location());
    if (is_programs_own(direct)) return direct;
    MemoryCopy memory(space.image());
    for (const Backtrace::Call& frame : unwind(registers, space, memory).calls) {
        if (is_programs_own(frame.location)) return frame.location;
    }
    return {};
}

bool is_transport(const Backtrace::Call& call) {
    return call.location.binary != nullptr && is_transport_library(call.location.binary->name());
}

/// Libraries such as HDF5 finish their work in a callback of MPI_Finalize's.
bool has_called_back(const ThreadStack& stack, const Position& position, StackCollector& collector) {
    const auto inside = std::span(stack.backtrace.calls).first(position.own_frame.value_or(0));
    return std::ranges::any_of(inside, [&](const Backtrace::Call& call) {
        return is_programs_own(call.location) && collector.function_at(call.location) != "sched_yield";
    });
}

/// The recorder itself notices an exception or a jump only at a later call.
bool has_been_left(const recording::Call& call, const ProcessImage& image) {
    return call.is_active && MemoryCopy(image).word_at(call.witness) != call.return_address;
}

/// What only the stacks tell: a call that is not recorded, and threads that could still call MPI.
void examine_threads(const RankToRead& rank, bool may_replace_call, std::size_t recorded_calls,
                     RankReading& found) {
    ThreadStacks stacks(rank.space);
    std::size_t able_to_act = 0;
    for (const pid_t thread : stacks.threads()) {
        const ThreadStack& stack = stacks.of(thread);
        const Position position = Position::of(stack, rank.collector);
        if (may_replace_call && !position.call.empty() && !is_polling_call(position.call)) {
            may_replace_call = false;
            found.call = position.call;
            found.caller = position.place();
            for (Operation& operation : found.reading.queues.operations)
                operation.awaited = Operation::Awaited::no;
            if (found.doubt.empty() && found.call != "MPI_Finalize")
                found.doubt = "the recorder does not follow its call";
            if (found.doubt.empty() && has_called_back(stack, position, rank.collector))
                found.doubt = has_called_back_doubt;
            recorded_calls = 1;
        }
        // The recorder knows only its native caller. A rank that polls is mostly between two calls.
        const bool is_caller = position.call.empty()
                                   ? found.futile_polls != 0 && thread == rank.space.image().main_thread()
                                   : position.call == found.call;
        if (is_caller && position.python_place) found.caller = *position.python_place;
        // A thread whose callers are not known is a library's if it waits in one of MPI's transports.
        const bool is_own = position.own_frame || (!stack.obstacle.empty() &&
                                                   std::ranges::none_of(stack.backtrace.calls, is_transport));
        if (is_own && (!position.call.empty() ||
                       !ThreadWait::of(stacks, stack, position, rank.collector).is_for_one_thread()))
            ++able_to_act;
    }
    if (found.doubt.empty() && !found.call.empty() && found.call != "MPI_Finalize" &&
        found.reading.allows_threads && able_to_act > recorded_calls)
        found.doubt = has_other_threads_doubt;
}

RankReading read_recording(const RankToRead& rank, const RecordingSite& site) {
    if (const std::string problem = site.problem(); !problem.empty())
        throw Error("the recorder has given up, because {}", problem);
    if (std::cmp_not_equal(site.summary.world_rank, rank.rank))
        throw Error("its rank in MPI_COMM_WORLD is another; the ranks are not one MPI job");

    const ProcessImage& image = rank.space.image();
    const RecordingCopy copy = whole_copy(image, site.address);
    const std::vector<std::size_t> calls = current_calls(copy);
    RankReading found{.reading = queues_in(copy, calls, rank), .mark = copy.head.summary.progress};
    if (!calls.empty()) {
        const recording::Call& call = copy.calls[calls.front()];
        found.call = function_name_at(call.function, image);
        if (rank.with_call) found.caller = Position{.own_location = caller_of(call, rank.space)}.place();
        found.futile_polls = call.is_active ? 0 : copy.head.summary.futile_polls;
    }
    if (std::ranges::any_of(copy.calls,
                            [&](const recording::Call& call) { return has_been_left(call, image); }))
        found.doubt = "it seems to have left its MPI call without returning from it";
    if (found.reading.awaits_more) found.doubt = "it waits for a request that the recorder does not follow";
    // Any one of several threads may release the others.
    for (Operation& operation : found.reading.queues.operations) {
        if (calls.size() > 1 && operation.awaited == Operation::Awaited::yes)
            operation.awaited = Operation::Awaited::perhaps;
    }
    const auto is_poll = [&](std::size_t call) { return copy.calls[call].is_poll; };
    if (calls.size() > 1 && std::ranges::any_of(calls, is_poll)) found.doubt = has_other_threads_doubt;

    const bool is_outside = calls.empty() || !copy.calls[calls.front()].is_active;
    if (rank.with_call && (is_outside || found.reading.allows_threads || PythonProcess::find(rank.space)))
        examine_threads(rank, is_outside, calls.size(), found);
    return found;
}

}  // namespace

bool RecordedMpi::records(AddressSpace& space) {
    const auto site = RecordingSite::find(space);
    return site && site->summary.state != recording::State::before_init &&
           site->summary.state != recording::State::unknown_abi;
}

RankReading RecordedMpi::read(const RankToRead& rank) try {
    return read_recording(rank, RecordingSite::find(rank.space).value());
} catch (const std::exception& error) {
    RankReading found{.reading = {Queues::unavailable(error.what())}, .doubt = error.what()};
    if (rank.with_call) examine_threads(rank, true, 0, found);
    return found;
}

}  // namespace debugger_stop
