// The forms in which `sdebug stacks` prints what it has found.
#pragma once

#include "debugger_stop/analysis/threads.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

std::string stacks_text(const Snapshot& snapshot, Threads wanted = Threads::busy, bool is_full = false);
std::string stacks_json(const Snapshot& snapshot);
std::string stacks_dot(const Snapshot& snapshot);
/// For flame graphs: "main;solve;MPI_Recv 31".
std::string stacks_folded(const Snapshot& snapshot);
/// As the JSON, with notes. A frame lacks `ranks` if they are its caller's.
Json tree_for_page(const Snapshot& snapshot, const StackSet& stacks, Threads wanted);

}  // namespace debugger_stop
