#pragma once

#include <optional>

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

/// A collective that has failed through no fault of the ranks that report it.
struct FailedCollective {
    std::string
        communicator;  ///< Empty if the victims have destroyed their groups, so that only `absent` is known.
    std::uint64_t number = 0;
    CollectiveCall call;  ///< The first victim's.
    RankSet absent;       ///< The ranks that have never started it.
    std::optional<CollectiveMismatch> mismatch;
};

/// Whether it is the communication library's own complaint about other ranks, such as a timeout.
bool is_of_communication(const Crash& crash);

/// Nothing unless all crashes are such, and the activities show who has caused the first.
std::optional<FailedCollective> find_failed_collective(const Snapshot& snapshot);

}  // namespace debugger_stop
