// Looking at threads without harming them.
#pragma once

#include <chrono>
#include <functional>

#include "debugger_stop/inspect/unwind.hpp"

namespace debugger_stop {

struct ThreadStack {
    pid_t thread = 0;
    Backtrace backtrace;
    std::string obstacle;  ///< Why the backtrace is empty or lacks its outer frames.
    MemoryCopy memory;
    std::chrono::microseconds pause{};
};

using Look = std::function<void(const Registers&)>;

/// Keeps one thread in a ptrace-stop while it calls `look`. Returns why it could not, or nothing.
using Pause = std::function<std::string(pid_t thread, const Look& look)>;

/// The Pause for a thread that we do not trace. If we die meanwhile, it goes on as if nothing had happened.
/// SIGCHLD must be blocked.
std::string pause_by_attaching(pid_t thread, const Look& look);

/// The Pause for a tracee of ours that runs. Its stop is left for our loop to collect.
std::string pause_own_tracee(pid_t thread, const Look& look);

/// The Pause for a tracee of ours that is in a ptrace-stop.
std::string look_at_stopped(pid_t thread, const Look& look);

/// A rank's process and all beneath it. The shells that only wait for them are left out, unless
/// `with_shells`.
std::vector<std::pair<Member, pid_t>> processes_of(Rank rank, pid_t process, bool with_shells);

/// A thread that did not stop in time stops later. Call this now and then to let such threads go.
void release_late_threads();

/// A thread that is asleep is read where it lies, if /proc tells enough. Any other is paused for as long as
/// it takes to copy its registers and its stack.
ThreadStack capture_thread(AddressSpace& space, pid_t thread, const Pause& pause);

/// Calls `visit` for each thread that can be read in a rank's processes.
void capture_rank(Rank rank, pid_t process, BinaryCache& binaries, const Pause& pause,
                  const std::function<void(Member, bool is_main_thread, const ThreadStack&)>& visit);

}  // namespace debugger_stop
