#pragma once

#include <set>
#include <string>

#include "debugger_stop/formats/saved.hpp"
#include "sdebug/commands/invocation.hpp"

namespace debugger_stop {

/// The snapshot of --from, narrowed to --ranks.
struct SavedSnapshot {
    /// Also takes the folder of --debugger-report, if that has only one snapshot.
    SavedSnapshot(const Invocation& invocation, SavedParts parts);

    // These are `facts` as a command on the step would have got them.
    Snapshot table() &&;
    Snapshot stacks(WantedVariables wanted) &&;

    /// Why the core would be misread on this host. Empty if it would not. Libraries that only cost a few
    /// frames are added to `other_libraries`.
    std::string why_unusable(const Core& core, std::set<std::string>& other_libraries) const;

    std::string folder;
    Snapshot facts;
};

void warn_of_other_libraries(const std::set<std::string>& paths);

}  // namespace debugger_stop
