#include "sdebug/front/run.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "debugger_stop/model/preload.hpp"

namespace debugger_stop {
namespace {

constexpr int wrong_usage = 2;
constexpr int cannot_execute = 126;  // As a shell has them.
constexpr int not_found = 127;

/// When one end of a pipe is closed, the kernel signals the owner of the other. Both close at exec, so the
/// program starts with SIGSTOP pending, and no tracer is needed.
class StopAtExec {
public:
    StopAtExec() = default;
    StopAtExec(const StopAtExec&) = delete;

    ~StopAtExec() {
        for (const int end : ends_) fcntl(end, F_SETFL, 0);
    }

    bool arm() {
        const auto arm_end = [](int end) {
            return fcntl(end, F_SETOWN, getpid()) == 0 && fcntl(end, F_SETSIG, SIGSTOP) == 0 &&
                   fcntl(end, F_SETFL, O_ASYNC) == 0;
        };
        return pipe2(ends_.data(), O_CLOEXEC) == 0 && arm_end(ends_[0]) && arm_end(ends_[1]);
    }

private:
    std::array<int, 2> ends_{-1, -1};
};

/// Only the first rank speaks. The innermost launcher's number counts.
void announce_stop() {
    const char* job = std::getenv("SLURM_JOB_ID");
    for (const char* variable : {"RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
        const char* rank = std::getenv(variable);
        if (rank == nullptr) continue;
        if (rank != std::string_view("0")) return;
        break;
    }
    if (job == nullptr) {
        std::fprintf(stderr, "sdebug: stopping at exec, outside any Slurm job; continue with kill -CONT %d\n",
                     getpid());
    } else {
        std::fprintf(
            stderr,
            "sdebug: the ranks stop at exec; see sdebug ranks %s, and let them run with sdebug continue %s\n",
            job, job);
    }
}

int fail(int status, const char* what, const char* subject) {
    std::fprintf(stderr, "sdebug: %s %s: %s\n", what, subject, std::strerror(errno));
    return status;
}

}  // namespace

std::optional<int> run_as_rank(std::span<char*> arguments, const char* recorder) {
    bool stops = false;
    bool records = false;
    while (!arguments.empty() && arguments.front()[0] == '-') {
        const std::string_view option = arguments.front();
        arguments = arguments.subspan(1);
        if (option == "--") break;
        if (option == "-h" || option == "--help") return std::nullopt;
        if (option != "--stop" && option != "--mpi") {
            std::fprintf(stderr, "sdebug: run takes --stop and --mpi, and not %.*s; see sdebug run --help\n",
                         static_cast<int>(option.size()), option.data());
            return wrong_usage;
        }
        (option == "--stop" ? stops : records) = true;
    }
    if (arguments.empty()) {
        std::fputs("sdebug: name the program to run, as in srun sdebug run --stop ./app\n", stderr);
        return wrong_usage;
    }

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // It fails only where there is no Yama.
    if (records)
        preload_recorder(recorder, std::getenv,
                         [](const char* name, const char* text) { setenv(name, text, 1); });
    StopAtExec stop;
    if (stops && !stop.arm()) return fail(cannot_execute, "cannot stop", arguments.front());
    if (stops) announce_stop();
    execvp(arguments.front(), arguments.data());
    return fail(errno == ENOENT ? not_found : cannot_execute, "cannot run", arguments.front());
}

}  // namespace debugger_stop
