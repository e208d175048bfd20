#pragma once

#include <span>

#include "sdebug/missing.hpp"

namespace debugger_stop {

struct QueueReport {
    StepId step;
    const Missing& missing;
    std::span<const RankLook> looks;

    RankSet readable_ranks() const;
};

std::string as_text(const QueueReport& report);
std::string as_json(const QueueReport& report);

}  // namespace debugger_stop
