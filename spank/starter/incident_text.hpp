// The words of crash and hang reports. Their length is bounded, however many ranks there are.
#pragma once

#include "debugger_stop/process_table.hpp"
#include "debugger_stop/starter_protocol.hpp"
#include "spank/starter/settings.hpp"

namespace debugger_stop {

using Lines = std::vector<std::string>;

/// `crashes` are in the order in which they came. `others` are the stacks of the ranks that have not crashed.
Lines crash_report(const std::vector<Crash>& crashes, const StackSet& others, const ProcessTable& table,
                   const Settings& settings);

Lines stacks_report(Lines headlines, const StackSet& stacks, const ProcessTable& table);

}  // namespace debugger_stop
