#pragma once

#include <sys/types.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/model/member.hpp"
#include "debugger_stop/model/step_parts.hpp"

namespace debugger_stop {

/// Where a step's ranks are. Names are stored once, however many ranks share them, and never move.
class ProcessTable {
public:
    struct Entry {
        const std::string* node = nullptr;  ///< Empty for a launcher's rank that has not been found.
        const std::string* executable = nullptr;
        pid_t pid = 0;
        ProcessState state = ProcessState::running;
        bool is_awaited = false;  ///< It has yet to reach the place that an option named.
    };

    ProcessTable() = default;
    ProcessTable(ProcessTable&&) = default;

    const std::string* intern(std::string_view name);

    RankSet ranks_in(ProcessState state) const;
    /// The nodes of these ranks, each once.
    std::vector<std::string> nodes_of(const RankSet& ranks) const;

    std::vector<Placement> placements() const;

    std::string name() const { return launch_name(step, tag); }

    StepId step;
    std::string tag;  ///< Set if the step has other launches too.
    std::string starter_host;
    pid_t starter_pid = 0;
    std::vector<Entry> entries;  ///< By rank.

private:
    std::set<std::string, std::less<>> names_;
};

}  // namespace debugger_stop
