#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "debugger_stop/wire.hpp"

namespace debugger_stop {

/// A task's number in its step, counted across all components of a heterogeneous step.
using Rank = std::uint32_t;

enum class RankState : std::uint8_t { running, stopped, traced, crashed, exited };

constexpr std::string_view name_of(RankState state) {
    switch (state) {
        case RankState::running: return "running";
        case RankState::stopped: return "stopped";
        case RankState::traced: return "traced";
        case RankState::crashed: return "crashed";
        case RankState::exited: return "exited";
    }
    return "unknown";
}

/// The kinds of stop that a continue may undo.
enum class ContinueScope : std::uint8_t {
    requested_stops,  ///< Those of an option, of `sdebug stop` and of a debugger.
    also_crashes,     ///< A rank that is kept at its crash then dies.
};

/// A rank, or one of several processes beneath a rank that is a wrapper or launcher.
struct Member {
    Rank rank = 0;
    std::optional<std::uint32_t> worker;

    WIRE_FIELDS(rank, worker)
    bool operator==(const Member&) const = default;
    bool operator<(const Member& other) const { return fields() < other.fields(); }
};

struct StepId {
    static constexpr std::uint32_t batch = 0xfffffffb;  ///< Slurm's number for a batch script.

    std::uint32_t job = 0;
    std::uint32_t step = 0;

    WIRE_FIELDS(job, step)
    auto operator<=>(const StepId&) const = default;
};

}  // namespace debugger_stop
