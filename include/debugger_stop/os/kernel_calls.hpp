// The system calls that glibc 2.28 has no wrapper or no number for. The plugin uses them too, so they need
// only libc.

#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>

namespace debugger_stop {

// Calls from 424 on have the same number on every processor.
inline constexpr long pidfd_send_signal_call = 424;
inline constexpr long io_uring_enter_call = 426;
inline constexpr long pidfd_open_call = 434;
inline constexpr long pidfd_getfd_call = 438;
inline constexpr long epoll_pwait2_call = 441;

inline int open_pidfd(pid_t pid) { return static_cast<int>(syscall(pidfd_open_call, pid, 0)); }

inline bool signal_pidfd(int pidfd, int signal) {
    return syscall(pidfd_send_signal_call, pidfd, signal, nullptr, 0) == 0;
}

/// A copy of another process's descriptor, or -1.
inline int descriptor_through(int pidfd, int number) {
    return static_cast<int>(syscall(pidfd_getfd_call, pidfd, number, 0));
}

inline bool signal_thread(pid_t process, pid_t thread, int signal) {
    return syscall(SYS_tgkill, process, thread, signal) == 0;
}

/// Closes every descriptor from `first` on, but `kept`. It does not allocate, so it may follow a fork.
[[nodiscard]] inline bool close_from(int first, int kept = -1) {
    const int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    alignas(dirent64) std::array<char, 4096> entries{};
    long size = 0;
    while ((size = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0) {
        for (long at = 0; at < size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
            int number = -1;
            std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), number);
            if (number >= first && number != folder && number != kept) close(number);
            at += entry->d_reclen;
        }
    }
    close(folder);
    return size == 0;
}

}  // namespace debugger_stop
