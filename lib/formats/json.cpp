#include "debugger_stop/formats/json.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace debugger_stop {

std::string json_string(std::string_view text) {
    return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}
std::string missing_json(const Missing& missing) {
    std::string items;
    for (const Gap& gap : missing.gaps()) {
        items += fmt::format(R"({}{{"ranks": "{}", "reason": {}}})", items.empty() ? "" : ", ",
                             gap.ranks.to_string(), json_string(gap.reason));
    }
    return fmt::format(R"(, "missing": [{}])", items);
}

std::string json_opening(StepId step, const Missing& missing) {
    return fmt::format(R"({{"version": 1, "step": "{}"{})", to_string(step), missing_json(missing));
}

}  // namespace debugger_stop
