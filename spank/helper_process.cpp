#include "spank/helper_process.hpp"

#include <fcntl.h>
#include <spawn.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "debugger_stop/os/fd.hpp"
#include "debugger_stop/os/kernel_calls.hpp"

namespace debugger_stop {
namespace {

constexpr std::time_t launch_timeout_in_seconds = 5;
constexpr std::time_t exit_timeout_in_seconds = 2;

void set_deadline(int socket, int direction, std::time_t seconds) {
    const timeval limit{seconds, 0};
    setsockopt(socket, SOL_SOCKET, direction, &limit, sizeof limit);
}

/// Returns an errno. posix_spawn, because slurmstepd has threads. The helper closes what else it inherits.
int spawn(const char* program, int socket, pid_t& pid) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, stepd::helper_socket);
    for (int fd = 0; fd < stepd::helper_socket; ++fd) {
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    }

    const std::array<char*, 2> arguments{const_cast<char*>("debugger-stop-helper"), nullptr};
    const std::array<char*, 1> environment{nullptr};
    const int error = posix_spawn(&pid, program, &files, nullptr, arguments.data(), environment.data());
    posix_spawn_file_actions_destroy(&files);
    return error;
}

}  // namespace

void HelperProcess::start(const char* program, const stepd::Setup& setup, const gid_t* groups) {
    std::array<int, 2> pair{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) {
        return fail("socketpair", std::strerror(errno));
    }
    socket_ = pair[0];
    const Fd other_end(pair[1]);
    set_deadline(socket_, SO_SNDTIMEO, exit_timeout_in_seconds);

    pid_t pid = 0;
    if (const int error = spawn(program, other_end.get(), pid)) return fail(program, std::strerror(error));
    pidfd_ = open_pidfd(pid);  // slurmstepd reaps no child before its tasks run, so the pid is still ours.
    if (pidfd_ < 0 || !stepd::send_all(socket_, &setup) ||
        !stepd::send_all(socket_, groups, setup.group_count)) {
        fail("cannot set up the helper", std::strerror(errno));
    }
}

void HelperProcess::hand_over(pid_t task) {
    // A helper that has gone has left its reason, which await_seizure reads.
    if (!has_failed() && !stepd::send_all(socket_, &task) && errno == EAGAIN) {
        fail("the helper", "it takes no more tasks");
    }
}

bool HelperProcess::await_seizure() {
    if (!has_failed() && !receive_status(launch_timeout_in_seconds))
        fail("the helper", "it died or is stopped");
    return !has_failed();
}

void HelperProcess::tell(const stepd::TaskExit& exit) {
    if (!has_failed() && !stepd::send_all(socket_, &exit) && errno == EAGAIN)
        fail("the helper", "it is stopped");
}

void HelperProcess::await_exit() {
    if (has_failed()) return;
    shutdown(socket_, SHUT_WR);
    receive_status(exit_timeout_in_seconds);
    signal_pidfd(pidfd_, SIGKILL);
}

void HelperProcess::forget() {
    close(std::exchange(socket_, -1));
    close(std::exchange(pidfd_, -1));
}

bool HelperProcess::receive_status(std::time_t timeout_in_seconds) {
    set_deadline(socket_, SO_RCVTIMEO, timeout_in_seconds);
    stepd::HelperStatus status;
    if (!stepd::receive_all(socket_, &status)) return false;
    // The helper is the user's process: its text must not be able to forge lines in root's log.
    status.problem.back() = '\0';
    for (char& c : status.problem) {
        if (c != '\0' && (c < ' ' || c > '~')) c = '?';
    }
    status_ = status;
    return true;
}

void HelperProcess::fail(const char* what, const char* cause) {
    std::snprintf(status_.problem.data(), status_.problem.size(), "%.180s: %.70s", what, cause);
    signal_pidfd(pidfd_, SIGKILL);  // The kernel then kills the tasks that it has seized.
}

}  // namespace debugger_stop
