#pragma once

#include <sys/types.h>

#include <algorithm>

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// What is known of a SIGKILL. The kernel does not tell who has sent one.
struct Kill {
    bool is_by_oom_killer = false;
    /// False if the rank is in the helper's cgroups. Slurm would then have killed the helper with it.
    bool may_be_by_slurm = false;
    std::uint64_t peak_bytes = 0;
    std::optional<std::uint64_t> memory_limit;
    WIRE_FIELDS(is_by_oom_killer, may_be_by_slurm, peak_bytes, memory_limit)
};

/// The least and the greatest of some ranks' peaks of memory. Both are 0 for no rank.
struct MemoryRange {
    std::uint64_t least = 0;
    std::uint64_t greatest = 0;
    WIRE_FIELDS(least, greatest)

    void add(MemoryRange other) {
        if (other.greatest == 0) return;
        least = greatest == 0 ? other.least : std::min(least, other.least);
        greatest = std::max(greatest, other.greatest);
    }
};

/// The failure of a rank.
struct Crash {
    Rank rank = 0;
    std::string cause;
    std::optional<std::uint64_t> address;
    std::vector<Frame> frames;  ///< Outermost first.
    bool can_be_kept = false;
    std::string text;  ///< An exception's, an assertion's or MPI's, perhaps of many lines.
    std::optional<Kill> kill;
    WIRE_FIELDS(rank, cause, address, frames, can_be_kept, text, kill)
};

/// A process beneath a rank has died of a signal, and the rank has gone on.
struct ChildCrash {
    Crash crash;
    pid_t pid = 0;
    std::string program;
    WIRE_FIELDS(crash, pid, program)
};

}  // namespace debugger_stop
