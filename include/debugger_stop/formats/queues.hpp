#pragma once

#include <span>

#include "debugger_stop/model/missing.hpp"
#include "debugger_stop/model/operations.hpp"

namespace debugger_stop {

struct QueueReport {
    StepId step;
    const Missing& missing;
    std::span<const RankActivity> looks;

    RankSet readable_ranks() const;
};

std::string as_text(const QueueReport& report);
std::string as_json(const QueueReport& report);

}  // namespace debugger_stop
