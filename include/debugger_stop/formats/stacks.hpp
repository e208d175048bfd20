// The forms in which `sdebug stacks` prints what it has found.
#pragma once

#include "debugger_stop/analysis/threads.hpp"
#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

std::string stacks_text(const Snapshot& snapshot, Threads wanted = Threads::busy, bool is_full = false);
std::string stacks_json(const Snapshot& snapshot);
std::string stacks_dot(const Snapshot& snapshot);
/// For flame graphs: "main;solve;MPI_Recv 31".
std::string stacks_folded(const Snapshot& snapshot);
std::string stacks_html(const Snapshot& snapshot, Threads wanted = Threads::busy);

}  // namespace debugger_stop
