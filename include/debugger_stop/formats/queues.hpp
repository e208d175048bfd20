#pragma once

#include <array>
#include <functional>

#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

/// The ranks whose queues are known.
RankSet ranks_with_queues(const Snapshot& snapshot);

std::string queues_text(const Snapshot& snapshot);
std::string queues_json(const Snapshot& snapshot);

struct QueueRow {
    Rank rank = 0;
    std::int32_t peer = 0;
    std::array<std::string, 4>
        texts;  ///< The communicator, the queue or the collective, the tag and the size.
};

/// For the page. Returns the lines that say which queues are unavailable.
std::string visit_queue_rows(const Snapshot& snapshot, const std::function<void(const QueueRow&)>& visit);

}  // namespace debugger_stop
