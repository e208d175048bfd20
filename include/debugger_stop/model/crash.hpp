#pragma once

#include <sys/types.h>

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// The failure of a rank.
struct Crash {
    Rank rank = 0;
    std::string cause;
    std::optional<std::uint64_t> address;
    std::vector<Frame> frames;  ///< Outermost first.
    bool can_be_kept = false;
    std::string text;  ///< An exception's, perhaps of many lines.
    WIRE_FIELDS(rank, cause, address, frames, can_be_kept, text)
};

/// A process beneath a rank has died of a signal, and the rank has gone on.
struct ChildCrash {
    Crash crash;
    pid_t pid = 0;
    std::string program;
    WIRE_FIELDS(crash, pid, program)
};

}  // namespace debugger_stop
