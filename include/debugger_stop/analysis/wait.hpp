#pragma once

#include "debugger_stop/model/operations.hpp"

namespace debugger_stop {

/// What a rank's call needs before it can return.
struct Wait {
    enum class Need : std::uint8_t {
        all,       ///< Of the operations.
        any,       ///< One of them, whichever.
        some,      ///< At least one of them, but we cannot tell which.
        everyone,  ///< All other ranks, to reach MPI_Finalize too.
    };

    const RankActivity* activity = nullptr;
    Need need = Need::some;
    std::vector<const Operation*> operations;
    std::string_view doubt;  ///< Why the rank might go on although that is not met.

    /// Nothing for a rank that is known to be outside MPI.
    static std::optional<Wait> of(const RankActivity& activity);

    bool is_collective() const;
    /// Whether it is known which ranks could complete the operation.
    bool has_known_peers(const Operation& operation) const;
};

}  // namespace debugger_stop
