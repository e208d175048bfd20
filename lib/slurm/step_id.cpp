#include "debugger_stop/slurm/step_id.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

using NamedStep = std::pair<std::uint32_t, std::string_view>;
constexpr std::array named_steps{NamedStep(StepId::batch, "batch"),
                                 NamedStep(StepId::interactive, "interactive"),
                                 NamedStep(StepId::external, "extern")};

}  // namespace

std::string to_string(StepId id) { return fmt::format("{}.{}", id.job, step_to_string(id.step)); }

std::string step_to_string(std::uint32_t step) {
    const auto* named = std::ranges::find(named_steps, step, &NamedStep::first);
    return named != named_steps.end() ? std::string(named->second) : std::to_string(step);
}

std::optional<std::uint32_t> parse_step(std::string_view text) {
    const auto* named = std::ranges::find(named_steps, text, &NamedStep::second);
    return named != named_steps.end() ? named->first : parse_number<std::uint32_t>(text);
}

}  // namespace debugger_stop
