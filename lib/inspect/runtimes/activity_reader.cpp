#include "debugger_stop/inspect/runtimes/activity_reader.hpp"

#include <thread>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/inspect/runtimes/mpi_call.hpp"

namespace debugger_stop {
namespace {

/// Each takes a few frames of our stack.
constexpr std::size_t most_paused_threads = 1024;
constexpr std::size_t most_operations_of_a_node = 1'000'000;

bool seems_at_work(const CallInProgress& call) {
    return !call.name.empty() && call.name != "MPI_Finalize" && !call.is_polling;
}

std::string doubt_about(const CallInProgress& call, const QueueReading& reading, bool is_stopped) {
    if (is_stopped) return "it is stopped, so a message may have come that it has not seen";
    if (!call.obstacle.empty()) return call.obstacle;
    if (call.name == "MPI_Finalize")
        return call.has_called_back ? "MPI has called back into the program" : "";
    if (!reading.queues.are_readable())
        return "its queues are unavailable: " + reading.queues.obstacle(Queue::receive);
    if (!reading.serial) return "its MPI does not show whether messages passed between the two looks";
    if (!call.is_polling) return "it is at work inside its call";
    if (reading.awaits_more) return "it may be waiting for something other than a message";
    if (reading.allows_threads && call.has_other_threads) return "another of its threads may yet call MPI";
    return "";
}

/// A thread that cannot be paused is left as it is. So is one that a pause would disturb: it is asleep.
void while_paused(const ProcessImage& image, std::span<PausedThread> threads,
                  const std::function<void()>& action) {
    for (; !threads.empty(); threads = threads.subspan(1)) {
        PausedThread& first = threads.front();
        first.obstacle.clear();
        if (image.pause_hazard(first.thread) == PauseHazard::call_would_be_cut) continue;
        first.obstacle = image.with_registers(first.thread, [&](const Registers& registers) {
            first = {first.thread, registers};
            while_paused(image, threads.subspan(1), action);
        });
        if (first.registers) return;
    }
    action();
}

void with_all_paused(const ProcessImage& image,
                     const std::function<void(std::span<const PausedThread>)>& action) {
    std::vector<PausedThread> threads;
    for (const pid_t thread : image.threads()) threads.push_back({thread, {}, "it has too many threads"});
    while_paused(image, std::span(threads).first(std::min(threads.size(), most_paused_threads)),
                 [&] { action(threads); });
}

/// What `action` throws, or nothing.
std::string failure_of(const std::function<void()>& action) try {
    action();
    return "";
} catch (const std::exception& error) {
    return error.what();
}

}  // namespace

void ActivityReader::read(Rank rank, AddressSpace& space, Runtime& runtime, bool is_stopped) {
    std::string obstacle = failure_of([&] { runtime.prepare(space); });
    CallInProgress call;
    QueueReading reading;

    // A rank that waits is now and then caught between two turns of its loop.
    bool is_done = false;
    for (int tries_left = runtime.always_waits_in_a_loop() && !is_stopped ? 10 : 1; !is_done; --tries_left) {
        with_all_paused(space.image(), [&](std::span<const PausedThread> threads) {
            if (with_calls_) call = find_call(space, threads, runtime, collector_);
            is_done = !seems_at_work(call) || tries_left == 1;
            if (is_done && obstacle.empty())
                obstacle = failure_of([&] { reading = runtime.read(rank, space, call.context); });
        });
        if (!is_done) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    if ((operation_count_ += reading.queues.operations.size()) > most_operations_of_a_node)
        obstacle = fmt::format("its node has more than {} operations; choose fewer ranks",
                               most_operations_of_a_node);
    if (!obstacle.empty()) reading = {Queues::unavailable(obstacle)};

    std::string doubt = call.name.empty() ? call.obstacle : doubt_about(call, reading, is_stopped);
    reading.queues.renumber_senders(result_.rank_sets.add(reading.rank_sets));
    result_.ranks.push_back({.rank = rank,
                             .queues = std::move(reading.queues),
                             .call = call.name,
                             .place = call.caller.binary != nullptr
                                          ? result_.places.add(unnamed_frame(call.caller))
                                          : Pool<Frame>::none,
                             .doubt = std::move(doubt),
                             .mark = std::hash<std::string>()(call.name) + call.caller.address +
                                     reading.serial.value_or(call.progress_mark),
                             .is_stopped = is_stopped});
}

void ActivityReader::add_unreadable(Rank rank, const std::string& reason) {
    result_.ranks.push_back({.rank = rank, .queues = Queues::unavailable(reason), .doubt = reason});
}

}  // namespace debugger_stop
