// Self-contained HTML pages.
#pragma once

#include <functional>
#include <string>

#include "debugger_stop/analysis/explanation.hpp"
#include "debugger_stop/analysis/threads.hpp"

namespace debugger_stop {

std::string stacks_html(const Snapshot& snapshot, Threads wanted = Threads::busy);

/// A file's text. Empty if it cannot be read.
using ReadSource = std::function<std::string(const std::string& path)>;

/// The verdict, the tree, the waits, the queues and the failures of a snapshot that is about to be saved.
std::string snapshot_html(const Snapshot& snapshot, const Explanation& explanation,
                          const ReadSource& read_source);

}  // namespace debugger_stop
