#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "debugger_stop/base/fields.hpp"
#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/os/process_state.hpp"
#include "debugger_stop/slurm/step_id.hpp"

namespace debugger_stop {

/// The kinds of stop that a continue may undo.
enum class ContinueScope : std::uint8_t {
    requested_stops,  ///< Those of an option, of `sdebug stop` and of a debugger.
    also_crashes,     ///< A rank that is kept at its crash then dies.
};

/// A rank, or a worker: one of the processes beneath a rank.
struct Member {
    Rank rank = 0;
    std::optional<std::uint32_t> worker;  ///< Its pid.

    WIRE_FIELDS(rank, worker)
    bool operator==(const Member&) const = default;
    bool operator<(const Member& other) const { return fields() < other.fields(); }
};

/// "5", or "5/4242"
std::string to_string(Member member);

}  // namespace debugger_stop
