#pragma once

#include "debugger_stop/analysis/deadlock.hpp"
#include "debugger_stop/model/missing.hpp"

namespace debugger_stop {

struct DeadlockReport {
    StepId step;
    const Missing& missing;
    const Evidence& evidence;
    Diagnosis diagnosis;
};

/// The text and the drawing stay small, however many ranks there are. The JSON has everything.
std::string as_text(const DeadlockReport& report);
std::string as_dot(const DeadlockReport& report);
std::string as_json(const DeadlockReport& report);

}  // namespace debugger_stop
