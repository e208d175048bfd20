#pragma once

#include "../../shim.hpp"

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the point.
inline int ptrace(int request, int pid, int* address, int data, int* buffer) {
    return shim_ptrace(request, pid, reinterpret_cast<std::intptr_t>(address), data, buffer);
}
