#include "debugger_stop/os/pause.hpp"

#include <thread>

#include "debugger_stop/os/child.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

TEST(Pause, AProcessThatIsKilledWhileOneOfItsThreadsIsPausedStillEnds) {
    const sigset_t child_signal = signal_set({SIGCHLD});
    sigprocmask(SIG_BLOCK, &child_signal, nullptr);
    const pid_t pid = fork();
    if (pid == 0) std::thread(::pause).join();
    const Child child(pid);
    while (threads_of(pid).size() < 2) std::this_thread::sleep_for(1ms);

    const pid_t thread = threads_of(pid).back();
    EXPECT_EQ(pause_by_attaching(thread, [&](const Registers&) { child.process().signal(SIGKILL); }), "");
    EXPECT_TRUE(child.process().exits_within(10s));
    waitpid(thread, nullptr, __WALL);  // If that has failed, the child could else not be waited for.
}

}  // namespace
}  // namespace debugger_stop
