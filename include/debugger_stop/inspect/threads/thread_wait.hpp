#pragma once

#include "debugger_stop/inspect/threads/position.hpp"

namespace debugger_stop {

/// What a thread waits for, by its system call.
struct ThreadWait {
    enum class Kind : std::uint8_t {
        none,         ///< It runs.
        outside,      ///< Something outside the process, or nothing at all.
        child,        ///< The end of a child process.
        data_loader,  ///< A batch from a DataLoader's worker process.
        thread_end,   ///< That of `thread`.
        mutex,        ///< That `thread` holds, or Python's GIL.
        any_thread,   ///< Something that another of the process's threads may bring about.
    };

    Kind kind = Kind::none;
    std::string text;  ///< What follows "waits": "in read(standard input)". Not yet safe for a terminal.
    pid_t thread = 0;
    bool is_brief = false;  ///< It is a sleep that ends within half a second.

    static ThreadWait of(ThreadStacks& threads, const ThreadStack& stack, const Position& position,
                         StackCollector& collector);

    bool is_for_one_thread() const { return kind == Kind::thread_end || kind == Kind::mutex; }
};

}  // namespace debugger_stop
