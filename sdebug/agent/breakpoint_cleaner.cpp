#include "sdebug/agent/breakpoint_cleaner.hpp"

#include <sys/prctl.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/frames.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/protocol/local.hpp"

namespace debugger_stop {
namespace {

[[noreturn]] void clean_up_after_parent(const Fd& notes) try {
    prctl(PR_SET_NAME, "sdebug-sweeper");
    std::signal(SIGTERM, SIG_IGN);
    dup2(notes.get(), STDIN_FILENO);
    if (!close_from(STDOUT_FILENO)) _exit(EXIT_FAILURE);

    PlantedTraps traps;
    FrameReader frames;
    while (const auto note = frames.await_next(STDIN_FILENO, std::chrono::steady_clock::time_point::max()))
        traps.add(std::get<TrapList>(decode<AgentNotice>(*note)));
    traps.remove_all();
    _exit(EXIT_SUCCESS);
} catch (const std::exception&) {
    _exit(EXIT_FAILURE);
}

}  // namespace

BreakpointCleaner::BreakpointCleaner() {
    Pipe notes;
    const pid_t pid = check(fork(), "cannot fork");
    if (pid == 0) clean_up_after_parent(notes.read_end);
    child_.emplace(pid);
    notes_ = std::move(notes.write_end);
}

void BreakpointCleaner::note(const TrapList& trap) const {
    std::ignore = write_all(notes_.get(), frame(encode<AgentNotice>(trap)));  // Or someone has killed it.
}

}  // namespace debugger_stop
