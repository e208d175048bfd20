// What `sdebug continue --to` and `sdebug next` print.
#pragma once

#include <functional>

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

RankSet arrived_ranks(const Snapshot& snapshot);

/// `source_of` gives the text of a frame's line, or nothing.
std::string run_outcomes_text(const Snapshot& snapshot,
                              const std::function<std::string(const Frame&)>& source_of);
std::string run_outcomes_json(const Snapshot& snapshot);

}  // namespace debugger_stop
