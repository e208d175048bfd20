// Other systems' ptrace on top of Linux's system call. It is as strict as they are about the arguments.
#pragma once

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

// BSD's numbers, which are not Linux's.
enum { PT_TRACE_ME = 0, PT_CONTINUE = 7, PT_DETACH = 11 };  // NOLINT(readability-identifier-naming)

inline int shim_ptrace(int request, long long pid, std::intptr_t address, int data, const int* buffer) {
    constexpr long linux_detach = 17;
    // Any address but 1 would make the process jump there.
    if (buffer != nullptr || (request != PT_TRACE_ME && address != 1)) {
        errno = EINVAL;
        return -1;
    }
    return static_cast<int>(
        syscall(SYS_ptrace, request == PT_DETACH ? linux_detach : request, pid, 0L, long{data}));
}
