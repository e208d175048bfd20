#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "debugger_stop/base/fields.hpp"

namespace debugger_stop {

struct StepId {
    // Slurm's numbers for a batch script, for salloc's shell, and for what ssh starts.
    static constexpr std::uint32_t batch = 0xfffffffb;
    static constexpr std::uint32_t interactive = 0xfffffffa;
    static constexpr std::uint32_t external = 0xfffffffc;

    std::uint32_t job = 0;
    std::uint32_t step = 0;

    WIRE_FIELDS(job, step)
    bool is_numbered() const { return step < interactive; }

    auto operator<=>(const StepId&) const = default;
};

/// "12.0" or "12.batch"
std::string to_string(StepId id);

/// What follows the dot.
std::string step_to_string(std::uint32_t step);
std::optional<std::uint32_t> parse_step(std::string_view text);

}  // namespace debugger_stop
