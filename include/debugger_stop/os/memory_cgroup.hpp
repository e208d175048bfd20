#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace debugger_stop {

/// The cgroup that accounts for a process's memory, in version 1 or 2.
struct MemoryCgroup {
    std::string folder;
    std::uint64_t oom_kills = 0;         ///< The kernel counts one before it sends the SIGKILL.
    std::optional<std::uint64_t> limit;  ///< The least of its own and those above it.

    static MemoryCgroup of(pid_t process);
};

/// Whether a process is in all the cgroups that we are in.
bool shares_our_cgroups(pid_t process);

}  // namespace debugger_stop
