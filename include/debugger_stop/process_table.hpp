#pragma once

#include <sys/types.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "debugger_stop/rank_set.hpp"

namespace debugger_stop {

/// Where a step's ranks are. Names are stored once, however many ranks share them, and never move.
class ProcessTable {
public:
    struct Entry {
        const std::string* node = nullptr;
        const std::string* executable = nullptr;
        pid_t pid = 0;
        RankState state = RankState::running;
    };

    ProcessTable() = default;
    ProcessTable(ProcessTable&&) = default;

    const std::string* intern(std::string_view name);

    RankSet ranks_in(RankState state) const;
    /// The nodes of these ranks, each once.
    std::vector<std::string> nodes_of(const RankSet& ranks) const;

    StepId step;
    std::string starter_host;
    pid_t starter_pid = 0;
    std::vector<Entry> entries;  ///< By rank.

private:
    std::set<std::string, std::less<>> names_;
};

/// Hands the table's JSON to `write` in pieces, so that no copy of a large one is ever in memory.
void write_json(const ProcessTable& table, const std::function<void(std::string_view)>& write);

}  // namespace debugger_stop
