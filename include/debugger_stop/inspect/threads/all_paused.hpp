#pragma once

#include "debugger_stop/inspect/image/process_image.hpp"

namespace debugger_stop {

struct PausedThread {
    pid_t thread = 0;
    std::optional<Registers> registers;
    std::string obstacle;  ///< If it could not be paused.
};

/// A thread that cannot be paused is left as it is. So is one that a pause would disturb: it is asleep.
void with_all_paused(const ProcessImage& image,
                     const std::function<void(std::span<const PausedThread>)>& action);

}  // namespace debugger_stop
