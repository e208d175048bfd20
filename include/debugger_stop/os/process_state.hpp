#pragma once

#include <cstdint>
#include <string_view>

namespace debugger_stop {

enum class ProcessState : std::uint8_t {
    running,
    stopped,
    traced,   ///< A debugger has it.
    crashed,  ///< The helper keeps it stopped at a fatal signal. /proc shows it as stopped.
    exited,
};

constexpr std::string_view name_of(ProcessState state) {
    switch (state) {
        case ProcessState::running: return "running";
        case ProcessState::stopped: return "stopped";
        case ProcessState::traced: return "traced";
        case ProcessState::crashed: return "crashed";
        case ProcessState::exited: return "exited";
    }
    return "unknown";
}

}  // namespace debugger_stop
