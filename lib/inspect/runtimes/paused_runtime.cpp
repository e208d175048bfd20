#include "debugger_stop/inspect/runtimes/paused_runtime.hpp"

#include <thread>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/inspect/runtimes/mpi_call.hpp"

namespace debugger_stop {
namespace {

bool seems_at_work(const CallInProgress& call) {
    return !call.name.empty() && call.name != "MPI_Finalize" && !call.is_polling;
}

std::string doubt_about(const CallInProgress& call, const QueueReading& reading) {
    if (!call.obstacle.empty()) return call.obstacle;
    if (call.name == "MPI_Finalize") return call.has_called_back ? has_called_back_doubt : "";
    if (!reading.queues.are_readable())
        return "its queues are unavailable: " + reading.queues.obstacle(Queue::receive);
    if (!reading.serial) return "its MPI does not show whether messages passed between the two looks";
    if (!call.is_polling) return "it is at work inside its call";
    if (reading.awaits_more) return "it may be waiting for something other than a message";
    if (reading.allows_threads && call.has_other_threads) return has_other_threads_doubt;
    return "";
}

/// What `action` throws, or nothing.
std::string failure_of(const std::function<void()>& action) try {
    action();
    return "";
} catch (const std::exception& error) {
    return error.what();
}

}  // namespace

RankReading PausedRuntime::read(const RankToRead& rank) {
    std::string obstacle = failure_of([&] { prepare(rank.space); });
    ThreadStacks stacks(rank.space);
    if (rank.with_call) stacks.python();  // That reads files, so it comes before the pause.
    CallInProgress call;
    QueueReading reading;

    // A rank that waits is now and then caught between two turns of its loop.
    bool is_done = false;
    for (int tries_left = always_waits_in_a_loop() && !rank.is_stopped ? 10 : 1; !is_done; --tries_left) {
        with_all_paused(rank.space.image(), [&](std::span<const PausedThread> threads) {
            if (rank.with_call) call = find_call(stacks, threads, *this, rank.collector);
            is_done = !seems_at_work(call) || tries_left == 1;
            if (is_done && obstacle.empty())
                obstacle = failure_of([&] { reading = read_paused(rank.rank, rank.space, call.context); });
        });
        if (!is_done) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    if (!obstacle.empty()) reading = {Queues::unavailable(obstacle)};

    std::string doubt = call.name.empty() ? call.obstacle : doubt_about(call, reading);
    const std::uint64_t mark = std::hash<std::string>()(call.name) + call.caller.line +
                               call.caller.code.value_or({}).address +
                               reading.serial.value_or(call.progress_mark);
    return {std::move(reading), call.name, call.caller, std::move(doubt), mark};
}

}  // namespace debugger_stop
