#include "sdebug/agent/slumber.hpp"

#include <csignal>
#include <thread>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/child.hpp"
#include "unit.hpp"

namespace debugger_stop {
namespace {

/// Waits for `child` to settle in the program `name`.
Slumber await_slumber(const Child& child, std::string_view name) {
    for (int look = 0; look < 6000; ++look) {
        const bool has_come = executable_of(family_of(child.process().pid()).back()).ends_with(name);
        auto slumber = Slumber::of({.process = Process(child.process().pid())});
        std::this_thread::sleep_for(10ms);
        if (has_come && slumber && slumber->goes_on()) return *slumber;
    }
    throw Error("it does not sleep");
}

TEST(Slumber, EndsWhenAnyProcessOfTheRankRuns) {
    const Child shell({.arguments = {"sh", "-c", "sleep 60; true"}});
    Slumber slumber = await_slumber(shell, "/sleep");
    const Process sleeper(family_of(shell.process().pid()).back());
    sleeper.signal(SIGSTOP);
    while (ProcessStatus::of(sleeper.pid()).state != 'T') std::this_thread::yield();
    EXPECT_FALSE(slumber.goes_on());
    sleeper.signal(SIGKILL);
}

}  // namespace
}  // namespace debugger_stop
