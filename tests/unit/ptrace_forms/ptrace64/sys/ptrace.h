#pragma once

#include "../../shim.hpp"

inline int ptrace64(int request, long long pid, long long address, int data, int* buffer) {
    return shim_ptrace(request, pid, address, data, buffer);
}
