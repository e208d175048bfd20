#include "debugger_stop/os/confined.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/frames.hpp"

namespace debugger_stop {
namespace {

/// The child shares the job's memory limit with the ranks.
constexpr rlim_t memory_allowance = rlim_t{256} << 20;

void confine_ourselves() {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), fd);
    std::ignore = write_all(Fd(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "1000");

    const std::string sizes = read_file("/proc/self/statm").value();
    const rlim_t data = parse_number<rlim_t>(split(sizes, " ").at(5)).value() * getpagesize();
    const rlimit memory{data + memory_allowance, data + memory_allowance};
    setrlimit(RLIMIT_DATA, &memory);  // It fails only where the limit is lower already.
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
}

/// Runs no destructor and no handler of the parent's.
[[noreturn]] void work_in_child(const std::function<std::string()>& work, const Fd& output) try {
    confine_ourselves();
    _exit(write_all(output.get(), frame(work())) ? EXIT_SUCCESS : EXIT_FAILURE);
} catch (const std::exception&) {
    _exit(EXIT_FAILURE);
}

}  // namespace

ConfinedOutcome run_confined(const std::function<std::string()>& work, Duration limit) {
    using Clock = std::chrono::steady_clock;
    Pipe output;
    const pid_t pid = check(fork(), "cannot fork");
    if (pid == 0) work_in_child(work, output.write_end);
    Child child(pid);
    output.write_end = {};

    const auto deadline = Clock::now() + limit;
    if (auto bytes = FrameReader().await_next(output.read_end.get(), deadline)) return {std::move(*bytes)};

    const auto left = std::chrono::ceil<Duration>(deadline - Clock::now());
    if (!child.process().exits_within(std::max(left, Duration())))
        return {"", "did not finish in time", true};
    const int signal = child.wait().fatal_signal();
    return {"", signal != 0 ? "crashed with " + signal_name(signal) : "gave up without an answer"};
}

}  // namespace debugger_stop
