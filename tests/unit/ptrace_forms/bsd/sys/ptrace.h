#pragma once

#include "../../shim.hpp"

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the point.
inline int ptrace(int request, pid_t pid, caddr_t address, int data) {
    return shim_ptrace(request, pid, reinterpret_cast<std::intptr_t>(address), data, nullptr);
}
