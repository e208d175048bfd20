#pragma once

#include "debugger_stop/analysis/explanation.hpp"
#include "debugger_stop/formats/json.hpp"

namespace debugger_stop {

/// Both stay small, however many ranks there are, but for the JSON's list of culprits. `explanation` is that
/// of `snapshot`.
std::string explanation_text(const Snapshot& snapshot, const Explanation& explanation);
std::string explanation_json(const Snapshot& snapshot, const Explanation& explanation);
Json to_json(const Snapshot& snapshot, const Explanation& explanation);

}  // namespace debugger_stop
