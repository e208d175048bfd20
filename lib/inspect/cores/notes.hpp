#pragma once

#include <span>
#include <string>

#include "debugger_stop/inspect/image/process_image.hpp"

namespace debugger_stop {

struct CoreThread {
    pid_t id = 0;
    Registers registers;
};

/// The PT_NOTE segment, as Linux writes it. The first thread is the one that has got `signal`.
std::string core_notes(const ProcessImage& image, std::span<const CoreThread> threads, int signal);

}  // namespace debugger_stop
