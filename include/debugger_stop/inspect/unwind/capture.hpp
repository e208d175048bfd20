// Takes one thread's backtrace, in such a way that its program cannot tell.
#pragma once

#include <chrono>

#include "debugger_stop/inspect/python/python_process.hpp"
#include "debugger_stop/inspect/unwind/unwind.hpp"

namespace debugger_stop {

struct ThreadStack {
    pid_t thread = 0;
    Backtrace backtrace;
    std::string obstacle;  ///< Why the backtrace is empty or lacks its outer frames.
    MemoryCopy memory;
    std::chrono::microseconds pause{};
    std::optional<BlockedThread> asleep;     ///< Nothing if it was running.
    std::optional<std::uint64_t> times_run;  ///< The same at two looks if it has slept between them.
    PythonStack python;
};

/// The threads of one process at one look. Each is captured when it is first asked for.
class ThreadStacks {
public:
    explicit ThreadStacks(AddressSpace& space) : space_(space), threads_(space.image().threads()) {}

    AddressSpace& space() const { return space_; }
    const std::vector<pid_t>& threads() const { return threads_; }
    /// Null if the process has no interpreter.
    const PythonProcess* python();

    /// A thread that is asleep is read where it lies. It is paused only if /proc does not tell enough, and
    /// the kernel would restart its call exactly. Any other is paused for as long as it takes to copy its
    /// registers, its stack and its Python frames. No file is read meanwhile.
    const ThreadStack& of(pid_t thread);

    /// Python's name for it, or else the kernel's. Empty if it has none of its own.
    std::string name_of(pid_t thread);

    /// Never with a pause. Nothing if the thread runs, or needs one.
    std::optional<ThreadStack> capture_sleeping(pid_t thread);

    /// Calls `use` while the thread cannot change its stack, and with all its registers unless a pause would
    /// disturb it. Returns why it could not, or nothing.
    std::string while_still(pid_t thread, const std::function<void(ThreadStack&)>& use);

    /// For use within ProcessImage::with_registers.
    ThreadStack capture_stopped(pid_t thread, const Registers& registers);

private:
    AddressSpace& space_;
    std::vector<pid_t> threads_;
    std::map<pid_t, ThreadStack> captured_;
    std::optional<std::optional<PythonProcess>> python_;  ///< Once it has been looked for.
};

}  // namespace debugger_stop
