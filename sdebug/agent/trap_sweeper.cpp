#include "sdebug/agent/trap_sweeper.hpp"

#include <sys/prctl.h>

#include "debugger_stop/error.hpp"
#include "debugger_stop/file.hpp"
#include "debugger_stop/frames.hpp"
#include "debugger_stop/local_protocol.hpp"

namespace debugger_stop {
namespace {

[[noreturn]] void sweep_after_parent(const Fd& notes) try {
    prctl(PR_SET_NAME, "sdebug-sweeper");
    std::signal(SIGTERM, SIG_IGN);
    dup2(notes.get(), STDIN_FILENO);
    close_range(STDOUT_FILENO, ~0U, 0);

    TrapLedger traps;
    FrameReader frames;
    while (const auto note = frames.await_next(STDIN_FILENO, std::chrono::steady_clock::time_point::max()))
        traps.add(std::get<PlantedTrap>(decode<AgentNotice>(*note)));
    traps.remove_all();
    _exit(EXIT_SUCCESS);
} catch (const std::exception&) {
    _exit(EXIT_FAILURE);
}

}  // namespace

TrapSweeper::TrapSweeper() {
    Pipe notes;
    const pid_t pid = check(fork(), "cannot fork");
    if (pid == 0) sweep_after_parent(notes.read_end);
    child_.emplace(pid);
    notes_ = std::move(notes.write_end);
}

void TrapSweeper::note(const PlantedTrap& trap) const {
    std::ignore = write_all(notes_.get(), frame(encode<AgentNotice>(trap)));  // Or someone has killed it.
}

}  // namespace debugger_stop
