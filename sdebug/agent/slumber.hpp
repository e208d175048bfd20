#pragma once

#include <map>

#include "debugger_stop/os/system_call.hpp"
#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

/// Tells cheaply that no thread of a rank has run since a moment at which they all slept.
class Slumber {
public:
    /// Nothing unless they all sleep.
    static std::optional<Slumber> of(const SelectedProcess& selected);

    /// A pause wakes the thread twice, and it then sleeps on in the same call.
    void excuse_pause(pid_t thread);

    bool goes_on();

private:
    struct Sleeper {
        std::uint64_t runs = 0;
        BlockedThread blocked;
        bool was_paused = false;
    };

    std::map<pid_t, Sleeper> sleepers_;
};

}  // namespace debugger_stop
