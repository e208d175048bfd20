// glibc gained wrappers for these two calls only in 2.36, and without C linkage.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace debugger_stop {

inline int open_pidfd(pid_t pid) { return static_cast<int>(syscall(SYS_pidfd_open, pid, 0)); }

inline bool signal_pidfd(int pidfd, int signal) {
    return syscall(SYS_pidfd_send_signal, pidfd, signal, nullptr, 0) == 0;
}

}  // namespace debugger_stop
