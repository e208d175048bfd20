#pragma once

#include <string>
#include <vector>

#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/inspect/python/python_process.hpp"

namespace debugger_stop {

/// A process group that the rank is in, as torch.distributed's own tables have it.
struct ProcessGroup {
    Address object = 0;         ///< Python's.
    std::string name;           ///< The flight recorder's name for it: "0" for the first.
    std::vector<Rank> members;  ///< In the order of their ranks within the group.
    bool is_default = false;
};

/// Whether torch.distributed lists a group, as it also does in a child that such a process has forked. False
/// if Python cannot be read.
bool has_process_group(AddressSpace& space);

/// The default group comes first. Throws if they cannot be read, or PyTorch's number for the rank is not
/// `rank`.
std::vector<ProcessGroup> read_process_groups(const PythonProcess& python, Rank rank);

}  // namespace debugger_stop
