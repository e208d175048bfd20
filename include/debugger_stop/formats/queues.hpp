#pragma once

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

/// The ranks whose queues are known.
RankSet ranks_with_queues(const Snapshot& snapshot);

std::string queues_text(const Snapshot& snapshot);
std::string queues_json(const Snapshot& snapshot);

}  // namespace debugger_stop
