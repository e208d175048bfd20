#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>
#include <tuple>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/os/fd.hpp"

namespace debugger_stop {

/// Turns the first of some signals into a callback. A second one ends the program, as usual.
class FirstSignal {
public:
    FirstSignal(EventLoop& loop, sigset_t signals, Callback callback)
        : signals_(signals),
          arrivals_(check(signalfd(-1, &signals_, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd")) {
        sigprocmask(SIG_BLOCK, &signals_, nullptr);
        watch_.emplace(loop, arrivals_.get(), [this, callback = std::move(callback)] {
            unblock();
            callback();
        });
    }

    FirstSignal(const FirstSignal&) = delete;
    ~FirstSignal() { unblock(); }

private:
    void unblock() {
        signalfd_siginfo ignored{};
        std::ignore = read(arrivals_.get(), &ignored, sizeof ignored);
        sigprocmask(SIG_UNBLOCK, &signals_, nullptr);
    }

    sigset_t signals_;
    Fd arrivals_;
    std::optional<Watch> watch_;
};

}  // namespace debugger_stop
