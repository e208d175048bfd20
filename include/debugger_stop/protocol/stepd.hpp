// What slurmstepd and its helper say to each other, as plain structs on a socket pair.
//
//   1. slurmstepd sends Setup, the user's groups, and then each task's pid as it is forked.
//   2. The helper answers with one HelperStatus, once it has seized them all or has failed.
//   3. slurmstepd sends a TaskExit for each task that it reaps.
//   4. After the last, slurmstepd shuts its side and waits for the helper to exit. srun cannot learn of the
//      step's end before that, which is how the starter knows that the step still lives.
//      A helper that fails after step 2 leaves a second HelperStatus, for slurmd's log.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <array>
#include <cstdint>

#include "debugger_stop/protocol/contact.hpp"
#include "debugger_stop/slurm/step_id.hpp"

namespace debugger_stop::stepd {

/// Where the helper finds its end of the socket pair.
inline constexpr int helper_socket = 3;

/// Rises with every change to this file: a package upgrade can pair a running slurmstepd with a new helper.
inline constexpr std::uint32_t protocol_version = 1;

using Text = std::array<char, 256>;

struct Setup {
    std::uint32_t version = protocol_version;
    uid_t uid = 0;
    gid_t gid = 0;
    std::uint32_t group_count = 0;
    std::uint32_t task_count = 0;
    StepId step;
    Text node{};
    Text srun_address{};
    Contact contact{};  ///< The only field that the user controls.
};

struct HelperStatus {
    Text problem{};  ///< Empty on success.
};

struct TaskExit {
    pid_t pid = 0;
    int status = 0;
};

template <typename T>
bool send_all(int socket, const T* values, std::size_t count = 1, int flags = 0) {
    const std::size_t size = sizeof(T) * count;
    return send(socket, values, size, MSG_NOSIGNAL | flags) == static_cast<ssize_t>(size);
}

template <typename T>
bool receive_all(int socket, T* values, std::size_t count = 1) {
    const std::size_t size = sizeof(T) * count;
    return size == 0 || recv(socket, values, size, MSG_WAITALL) == static_cast<ssize_t>(size);
}

}  // namespace debugger_stop::stepd
