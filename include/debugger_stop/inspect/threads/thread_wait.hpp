#pragma once

#include "debugger_stop/inspect/threads/position.hpp"

namespace debugger_stop {

/// What a thread waits for, by its system call.
struct ThreadWait {
    enum class Kind : std::uint8_t {
        none,        ///< It runs.
        outside,     ///< Something outside the process, or nothing at all.
        child,       ///< The end of a child process.
        thread_end,  ///< That of `thread`.
        mutex,       ///< That `thread` holds.
        any_thread,  ///< Something that another of the process's threads may bring about.
    };

    Kind kind = Kind::none;
    std::string text;  ///< What follows "waits": "in read(standard input)". Not yet safe for a terminal.
    pid_t thread = 0;

    static ThreadWait of(const ProcessImage& image, const ThreadStack& stack, const Position& position,
                         StackCollector& collector);

    bool is_for_one_thread() const { return kind == Kind::thread_end || kind == Kind::mutex; }
};

}  // namespace debugger_stop
