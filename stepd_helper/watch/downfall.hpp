#pragma once

#include <map>

#include "debugger_stop/inspect/processor.hpp"

namespace debugger_stop {

/// What is about to end a process. The thread is in a ptrace-stop.
struct Downfall {
    enum class Kind {
        signal,
        mpi_abort,
        exit,
        killed,  ///< By a signal that had a handler when we let it pass.
    };

    /// A signal that is taken for a crash.
    struct Fault {
        int signal = 0;
        std::optional<Address> address;
        Address pc = 0;
        Address stack_pointer = 0;
    };

    Kind kind = Kind::signal;
    Fault fault;
    int exit_status = 0;
    /// The last fault that the thread had a handler for. If it is still in that handler, that is the real
    /// cause.
    std::optional<Fault> handled;

    bool can_be_halted() const { return kind == Kind::signal || kind == Kind::mpi_abort; }
};

/// Tells the stops of a tracee that mean its end from those that it will survive.
class DownfallDetector {
public:
    std::optional<Downfall> at_signal(pid_t thread, int signal);
    std::optional<Downfall> at_exit(pid_t thread, int wait_status) const;
    void forget(pid_t thread) { handled_.erase(thread); }

private:
    std::optional<Downfall::Fault> handled_by(pid_t thread) const;

    std::map<pid_t, Downfall::Fault> handled_;
};

}  // namespace debugger_stop
