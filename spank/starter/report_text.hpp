// The words of crash and hang reports. Their length is bounded, however many ranks there are.
#pragma once

#include "debugger_stop/model/process_table.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "spank/starter/settings.hpp"

namespace debugger_stop {

using Lines = std::vector<std::string>;

/// `crashes` are in the order in which they came. `others` are the stacks of the ranks that have not crashed.
Lines crash_report(const std::vector<Crash>& crashes, const NodeStacks& others, const ProcessTable& table,
                   const Settings& settings);

Lines child_crash_report(const std::vector<ChildCrash>& crashes, const ProcessTable& table);

Lines stacks_report(Lines headlines, const NodeStacks& snapshot, const ProcessTable& table);

}  // namespace debugger_stop
