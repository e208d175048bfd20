#pragma once

#include <map>
#include <memory>

#include "debugger_stop/model/process_table.hpp"
#include "debugger_stop/os/event_loop.hpp"
#include "spank/starter/settings.hpp"
#include "spank/starter/srun.hpp"
#include "spank/starter/tool_presence.hpp"

namespace debugger_stop {

/// How often modules look at the variables that a tool may have written.
inline constexpr Duration tool_poll_period = std::chrono::milliseconds(100);

/// What the starter does for its modules.
class StepControl {
public:
    virtual EventLoop& loop() = 0;

    /// Continues the stopped ranks, except those that are kept at a crash. One that a debugger has is
    /// continued when that lets go.
    virtual void continue_ranks() = 0;

    /// Whether some node has yet to tell srun that its tasks have ended. Only then are srun's table and its
    /// MPIR_Breakpoint safe to use.
    virtual bool step_lives() const = 0;

    /// Whether a tool has announced itself through this interface. The helpers let go of the ranks for it.
    virtual void set_tool_present(ToolInterface interface, bool is_present) = 0;

    /// Has MPIR_Breakpoint called, if the step lives, and then `afterwards`. Modules that ask while they are
    /// being told of the same event share one call, which comes when all have been told, and the helpers have
    /// let go.
    virtual void notify_tool(Callback afterwards) = 0;

    /// The step's nodes, each once, under the component of the job that holds them.
    virtual std::map<std::uint32_t, std::vector<std::string>> nodes_by_job() const = 0;

protected:
    ~StepControl() = default;
};

struct Abort {
    std::string reason;
};

/// One way of publishing the process table. An exception from a module fails the step.
/// The first two steps and the last run on srun's thread, the others on the starter's, never two at once.
class Module {
public:
    virtual ~Module() = default;

    /// Tools get one entry for each task. The other modules are for people, who want a launcher's ranks
    /// instead.
    virtual bool is_for_tools() const { return false; }

    /// Before any allocation. A heterogeneous step calls it again with each component's additional options.
    virtual void init(const Settings& /*settings*/) {}
    /// The step exists, and its tasks do not.
    virtual void before_spawn(const Spawn& /*spawn*/) {}
    /// Every chosen rank is stopped. The table outlives the module.
    virtual void after_spawn(const ProcessTable& /*table*/) {}
    /// Some rank's state has changed. Those in `arrived` have reached the place that an option named, perhaps
    /// as another process than before.
    virtual void changed(const ProcessTable& /*table*/, const RankSet& /*arrived*/) {}
    virtual void aborted(const Abort& /*abort*/) {}
    /// srun is exiting, and has freed its table.
    virtual void finalize() {}
};

std::unique_ptr<Module> make_mpir_module(StepControl& control);
std::unique_ptr<Module> make_mpi2dd_module(StepControl& control);
std::unique_ptr<Module> make_file_module(EventLoop& loop);
/// `has_mpir` says that a debugger that attaches to srun would find the table's ranks.
std::unique_ptr<Module> make_terminal_module(bool has_mpir);

}  // namespace debugger_stop
