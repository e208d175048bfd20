#pragma once

#include <functional>

#include "debugger_stop/inspect/progress/progress_meter.hpp"
#include "sdebug/agent/node_step.hpp"
#include "sdebug/agent/slumber.hpp"

namespace debugger_stop {

using OnProcess = std::function<void(Member, pid_t, ThreadStacks&)>;

/// Unless the user has narrowed it, a rank is its process and all beneath it. Shells that only wait for a
/// child are left out, unless `with_shells`.
void for_each_process(NodeStep& step, const SelectedProcess& selected, BinaryCache& binaries,
                      bool with_shells, const OnProcess& use);

/// A ProgressMeter for all processes of one rank.
class RankMeter {
public:
    /// `on_process` gets the stacks of each too.
    ProgressMeter::Look look(NodeStep& step, const SelectedProcess& selected, BinaryCache& binaries,
                             StackCollector& collector, const OnProcess& on_process = {},
                             bool with_shells = false);

private:
    ProgressMeter::Look read(NodeStep& step, const SelectedProcess& selected, BinaryCache& binaries,
                             StackCollector& collector, const OnProcess& on_process, bool with_shells);

    std::map<pid_t, ProgressMeter> meters_;
    ProgressMeter::Look last_;
    std::optional<Slumber> slumber_;  ///< While it goes on, the last look holds.
};

}  // namespace debugger_stop
