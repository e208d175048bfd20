#pragma once

#include <optional>

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

/// A collective that has failed through no fault of the ranks that report it.
struct FailedCollective {
    std::string communicator;
    std::uint64_t number = 0;
    CollectiveCall call;  ///< The first victim's.
    RankSet absent;       ///< The ranks that have never started it.
    std::optional<CollectiveMismatch> mismatch;
};

/// Nothing unless the first crash is the communication library's own complaint, such as a timeout, and the
/// activities show who has caused it.
std::optional<FailedCollective> find_failed_collective(const Snapshot& snapshot);

}  // namespace debugger_stop
