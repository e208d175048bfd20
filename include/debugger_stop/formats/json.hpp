#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/model/missing.hpp"
#include "debugger_stop/slurm/step_id.hpp"

namespace debugger_stop {

/// `text` as a JSON string of plain ASCII, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

/// `, "missing": [...]`
std::string missing_json(const Missing& missing);

/// `{"version": 1, "step": "12.0", "missing": [...]`, for a command to add its own keys to.
std::string json_opening(StepId step, const Missing& missing);

}  // namespace debugger_stop
