#include "sdebug/agent/slumber.hpp"

#include <ranges>
#include <utility>

namespace debugger_stop {
namespace {

std::vector<pid_t> all_threads_of(const SelectedProcess& selected) {
    const pid_t own = selected.process.pid();
    const std::vector<pid_t> processes = selected.is_rank_itself ? family_of(own) : std::vector{own};
    return {std::from_range, processes | std::views::transform(threads_of) | std::views::join};
}

}  // namespace

std::optional<Slumber> Slumber::of(const SelectedProcess& selected) {
    Slumber slumber;
    const std::vector<pid_t> threads = all_threads_of(selected);
    for (const pid_t thread : threads) {
        const auto runs = times_run(thread);
        const auto blocked = BlockedThread::read(thread);
        if (!runs || !blocked) return std::nullopt;
        slumber.sleepers_[thread] = {*runs, *blocked};
    }
    // One may have started another before it fell asleep.
    if (threads.empty() || all_threads_of(selected) != threads) return std::nullopt;
    return slumber;
}

void Slumber::excuse_pause(pid_t thread) {
    if (const auto found = sleepers_.find(thread); found != sleepers_.end()) found->second.was_paused = true;
}

bool Slumber::goes_on() {
    for (auto& [thread, sleeper] : sleepers_) {
        const auto runs = times_run(thread);
        if (std::exchange(sleeper.was_paused, false)) {
            sleeper.runs += 2;
            if (BlockedThread::read(thread) != sleeper.blocked) return false;
        }
        if (runs != sleeper.runs) return false;
    }
    return true;
}

}  // namespace debugger_stop
