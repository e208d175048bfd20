#pragma once

#include <cstdint>
#include <string_view>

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

struct StepId {
    std::uint32_t job = 0;
    std::uint32_t step = 0;

    bool operator==(const StepId&) const = default;
};

}  // namespace debugger_stop
