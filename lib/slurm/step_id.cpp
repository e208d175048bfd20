#include "debugger_stop/slurm/step_id.hpp"

#include <fmt/core.h>

namespace debugger_stop {

std::string to_string(StepId id) {
    return id.step == StepId::batch ? fmt::format("{}.batch", id.job) : fmt::format("{}.{}", id.job, id.step);
}

}  // namespace debugger_stop
