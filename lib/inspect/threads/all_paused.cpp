#include "debugger_stop/inspect/threads/all_paused.hpp"

namespace debugger_stop {
namespace {

/// Each takes a few frames of our stack.
constexpr std::size_t most_paused_threads = 1024;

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

}  // namespace

void with_all_paused(const ProcessImage& image,
                     const std::function<void(std::span<const PausedThread>)>& action) {
    std::vector<PausedThread> threads;
    for (const pid_t thread : image.threads()) threads.push_back({thread, {}, "it has too many threads"});
    while_paused(image, std::span(threads).first(std::min(threads.size(), most_paused_threads)),
                 [&] { action(threads); });
}

}  // namespace debugger_stop
