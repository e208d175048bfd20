#pragma once

#include <chrono>
#include <thread>

namespace debugger_stop {

/// Polls for something of which the kernel sends no notice, with pauses that double. Returns false if it has
/// not come about after between one and two times `limit`.
template <typename Condition>
bool wait_until(std::chrono::microseconds limit, Condition condition) {
    for (std::chrono::microseconds pause(20); !condition(); pause *= 2) {
        if (pause > limit) return false;
        std::this_thread::sleep_for(pause);
    }
    return true;
}

}  // namespace debugger_stop
