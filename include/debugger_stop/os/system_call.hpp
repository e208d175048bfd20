#pragma once

#include "debugger_stop/os/processor.hpp"

namespace debugger_stop {

struct SystemCall {
    long number = -1;
    std::array<Address, 6> arguments{};

    /// The call that a thread would make if its next instruction were a system call.
    static SystemCall in(const Registers& registers);
    void put_into(Registers& registers) const;

    bool operator==(const SystemCall&) const = default;
};

/// What /proc/TID/syscall says about a thread that is asleep or stopped.
struct BlockedThread {
    std::optional<SystemCall> call;  ///< Nothing if it waits elsewhere, such as for a page.
    Address stack_pointer = 0;
    Address pc = 0;

    /// Nothing if the thread runs, has gone, or is not ours to read.
    static std::optional<BlockedThread> read(pid_t thread);

    /// Those that /proc shows.
    Registers registers() const;

    bool operator==(const BlockedThread&) const = default;
};

}  // namespace debugger_stop
