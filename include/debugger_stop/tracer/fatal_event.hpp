#pragma once

#include <csignal>

#include "debugger_stop/os/wait_status.hpp"
#include "debugger_stop/protocol/inspection.hpp"

namespace debugger_stop {

/// What is about to end a process. The thread is in a ptrace-stop.
struct FatalEvent {
    enum class Kind {
        signal,
        mpi_abort,  ///< Or a fatal error of MPI's.
        exception,  ///< Python's, on its way to being printed. The agent tells whether it ends the program.
        exit,       ///< With a status other than 0.
        killed,     ///< By SIGKILL, or by a signal that had a handler when we let it pass.
    };

    Kind kind = Kind::signal;
    Fault fault;
    int exit_status = 0;
    /// The last fault that the thread had a handler for. If it is still in that handler, that is the real
    /// cause.
    std::optional<Fault> handled;
    std::optional<Breakpoint::Purpose> breakpoint;  ///< That the thread is at.

    bool is_mpi_error() const {
        return kind == Kind::mpi_abort && breakpoint != Breakpoint::Purpose::mpi_abort;
    }
    bool is_sigkill() const { return fault.signal == SIGKILL; }
    bool can_be_halted() const { return kind != Kind::exit && kind != Kind::killed; }
    /// It is an exit, or an exception that will lead to one.
    bool ends_with_a_status() const { return kind == Kind::exit || kind == Kind::exception; }

    /// As a shell would give it.
    int shell_status() const { return fault.signal != 0 ? 128 + fault.signal : exit_status; }
};

/// Tells the stops of one thread that mean its end from those that it will survive.
class FatalEventDetector {
public:
    std::optional<FatalEvent> at_signal(pid_t thread, int signal);
    std::optional<FatalEvent> at_exit(pid_t thread, int wait_status) const;
    FatalEvent at_breakpoint(Breakpoint::Purpose purpose) const;

private:
    std::optional<Fault> handled_;
};

}  // namespace debugger_stop
