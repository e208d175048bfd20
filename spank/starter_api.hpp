// The seam between the plugin and the starter, which the plugin loads into srun when an option asks for it.
#pragma once

#include <array>
#include <cstdint>

#include "spank/options.hpp"

namespace debugger_stop {

/// What the user asked for, unparsed.
struct OptionValues {
    struct Value {
        const char* text = nullptr;  ///< Null if the option was not given; empty if it has no argument.
        bool from_variable = false;
    };

    std::array<Value, option_specs.size()> values{};
    const char* site_timeout = nullptr;
    /// Later components of a heterogeneous step may still bring options.
    bool may_be_incomplete = false;
};

/// None of these throws. Those that return false have printed why.
struct StarterApi {
    static constexpr const char* symbol = "debugger_stop_starter";

    /// Before any allocation; once for each component of a heterogeneous step.
    bool (*configure)(const OptionValues& request);
    /// The step exists, and srun is about to launch it. `tool_waits` is what MPIR_being_debugged held.
    bool (*launch)(const OptionValues& request, std::uint32_t step, bool tool_waits);
    void (*finish)();
};

}  // namespace debugger_stop
