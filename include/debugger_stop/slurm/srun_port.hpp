#pragma once

#include <cstdint>

#include "debugger_stop/os/fd.hpp"

namespace debugger_stop {

/// A TCP port that compute nodes can reach: on all of the host's addresses, and within SrunPortRange if that
/// is set. A caller is accepted only once it has sent something.
struct SrunPort {
    SrunPort();

    Fd listener;
    std::uint16_t number = 0;
};

}  // namespace debugger_stop
