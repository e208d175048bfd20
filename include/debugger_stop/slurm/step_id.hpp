#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "debugger_stop/base/fields.hpp"

namespace debugger_stop {

struct StepId {
    static constexpr std::uint32_t batch = 0xfffffffb;  ///< Slurm's number for a batch script.

    std::uint32_t job = 0;
    std::uint32_t step = 0;

    WIRE_FIELDS(job, step)
    auto operator<=>(const StepId&) const = default;
};

/// "12.0"
std::string to_string(StepId id);

}  // namespace debugger_stop
