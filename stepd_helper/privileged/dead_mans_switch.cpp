#include "stepd_helper/privileged/dead_mans_switch.hpp"

#include <csignal>
#include <ctime>
#include <thread>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {
namespace {

/// The kernel sends the signal, so it arrives even while all our threads are stopped.
class SignalTimer {
public:
    SignalTimer(int signal, std::time_t seconds) : delay_{.it_value = {seconds, 0}} {
        sigevent event{.sigev_signo = signal, .sigev_notify = SIGEV_SIGNAL};
        check(timer_create(CLOCK_MONOTONIC, &event, &timer_), "cannot make a timer");
        wind();
    }

    void wind() const { timer_settime(timer_, 0, &delay_, nullptr); }

private:
    itimerspec delay_;
    timer_t timer_{};
};

}  // namespace

void arm_dead_mans_switch() {
    std::thread([wake = SignalTimer(SIGCONT, 10), kill = SignalTimer(SIGKILL, 20)] {
        while (true) {
            std::this_thread::sleep_for(std::chrono::seconds(2));
            wake.wind();
            kill.wind();
        }
    }).detach();
}

}  // namespace debugger_stop
