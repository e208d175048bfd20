// Why a step is not getting on, and which ranks are at fault.
#pragma once

#include <utility>

#include "debugger_stop/analysis/deadlock.hpp"

namespace debugger_stop {

enum class Cause : std::uint8_t { crashed, deadlock, stopped, blocked, straggler, progressing, unknown };

constexpr std::string_view name_of(Cause cause) {
    constexpr std::array names{"crashed",   "deadlock",    "stopped", "blocked",
                               "straggler", "progressing", "unknown"};
    return names.at(std::to_underlying(cause));
}

/// It points into the Snapshot that it was made from.
struct Explanation {
    Cause cause = Cause::unknown;
    RankSet culprits;
    bool is_certain = true;              ///< Else the culprits are only likely.
    std::optional<bool> is_progressing;  ///< Whether any rank is. Nothing if that is not known.
    Diagnosis diagnosis;
};

/// Takes a snapshot whose activities are confirmed(). It needs profiles too, unless there is a deadlock.
Explanation explain(const Snapshot& snapshot);

}  // namespace debugger_stop
