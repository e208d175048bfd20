#pragma once

#include <ctime>

#include "debugger_stop/protocol/stepd.hpp"

namespace debugger_stop {

/// slurmstepd's end of protocol/stepd.hpp. The user can stop or kill the helper at any time, so no wait is
/// open-ended. The first failure kills the helper and is remembered; later calls then do nothing.
class HelperProcess {
public:
    void start(const char* program, const stepd::Setup& setup, const gid_t* groups);
    void hand_over(pid_t task);
    bool await_seizure();
    void tell(const stepd::TaskExit& exit);
    void await_exit();

    /// For a forked copy of slurmstepd: closes the way to the helper.
    void forget();

    /// Empty while all is well.
    const char* problem() const { return status_.problem.data(); }

private:
    bool has_failed() const { return *problem() != '\0'; }
    bool receive_status(std::time_t timeout_in_seconds);
    void fail(const char* what, const char* cause);

    int socket_ = -1;
    int pidfd_ = -1;
    stepd::HelperStatus status_;
};

}  // namespace debugger_stop
