// Looking at threads without harming them.
#pragma once

#include <chrono>

#include "debugger_stop/inspect/unwind/unwind.hpp"
#include "debugger_stop/os/pause.hpp"

namespace debugger_stop {

struct ThreadStack {
    pid_t thread = 0;
    Backtrace backtrace;
    std::string obstacle;  ///< Why the backtrace is empty or lacks its outer frames.
    MemoryCopy memory;
    std::chrono::microseconds pause{};
};

/// A rank's process and all beneath it. The shells that only wait for them are left out, unless
/// `with_shells`.
std::vector<std::pair<Member, pid_t>> processes_of(Rank rank, pid_t process, bool with_shells);

/// A thread that is asleep is read where it lies. It is paused only if /proc does not tell enough, and the
/// kernel would restart its call exactly. Any other is paused for as long as it takes to copy its registers
/// and its stack. No file is read meanwhile.
ThreadStack capture_thread(AddressSpace& space, pid_t thread, const Pause& pause);

/// For a thread that someone keeps in a ptrace-stop, and that has these registers.
ThreadStack capture_stopped_thread(AddressSpace& space, pid_t thread, const Registers& registers);

}  // namespace debugger_stop
