// The seam between the plugin and the starter, which the plugin loads into srun when an option asks for it.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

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

    /// `value_of` gives a variable's text, or null.
    template <typename Lookup>
    static OptionValues from_variables(Lookup value_of) {
        OptionValues request;
        for (std::size_t i = 0; i < option_specs.size(); ++i) {
            const OptionSpec& spec = option_specs[i];
            const char* text = value_of(spec.variable);
            if (text == nullptr || *text == '\0') continue;
            if (spec.argument == OptionSpec::required || !means_off(text)) request.values[i] = {text, true};
        }
        return request;
    }

    bool has(Option option) const { return values[std::to_underlying(option)].text != nullptr; }

    bool asks_for_anything() const {
        for (std::size_t i = 0; i < option_specs.size(); ++i) {
            if (values[i].text != nullptr && !(values[i].from_variable && option_specs[i].is_qualifier))
                return true;
        }
        return false;
    }
};

/// None of these throws. Those that fail have printed why.
struct StarterApi {
    static constexpr const char* symbol = "debugger_stop_starter";

    enum class Role {
        refused,
        runs_starter,
        none,  ///< The step is of daemons. If they are an mpirun's, their helpers will call its coordinator.
    };

    /// In sbatch and salloc.
    bool (*validate)(const OptionValues& request);
    /// Before any allocation; once for each component of a heterogeneous step.
    Role (*configure)(const OptionValues& request);
    /// The step exists, and srun is about to launch it. `tool_waits` is what MPIR_being_debugged held.
    bool (*launch)(const OptionValues& request, std::uint32_t step, bool tool_waits);
    void (*finish)();
};

}  // namespace debugger_stop
