#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace debugger_stop {

/// A job or step as a person names it: 12, 12.0, 12.batch, 12_3, 12_3.0, 12+1, 12+1.0, 12.0+1,
/// or for one of a step's launches 12.batch:3fa1.
struct StepName {
    std::uint32_t job = 0;
    std::optional<std::uint32_t> array_task;
    std::optional<std::uint32_t> component;
    std::optional<std::uint32_t> step;
    std::string tag;

    static StepName parse(std::string_view text);
    bool operator==(const StepName&) const = default;
};

}  // namespace debugger_stop
