// Tells the person at srun's terminal what is stopped and what to do next, in a few lines at any size.

#include <fmt/core.h>

#include "debugger_stop/slurm.hpp"
#include "debugger_stop/text.hpp"
#include "spank/starter/module.hpp"

namespace debugger_stop {
namespace {

class TerminalModule : public Module {
public:
    void init(const Settings& settings) override { settings_ = settings; }

    void after_spawn(const ProcessTable& table) override {
        const RankSet stopped = table.ranks_in(RankState::stopped);
        if (stopped.empty()) return;

        const std::string step = to_string(table.step);
        const bool all = stopped.size() == table.entries.size();
        srun::say(fmt::format("{}{} of step {} stopped at exec on {}", counted(stopped.size(), "rank"),
                              all ? "" : fmt::format(" ({})", stopped.abbreviated()), step,
                              slurm::fold_hosts(table.nodes_of(stopped))));

        srun::say(fmt::format(
            "  debug:     sdebug gdb {} --ranks {}   (or attach a debugger to srun: pid {} on {})", step,
            stopped.front(), table.starter_pid, table.starter_host));
        srun::say(fmt::format("  continue:  sdebug continue {}{}", step, deadline()));
    }

    void aborted(const Abort& abort) override {
        if (abort.is_our_failure) srun::complain(abort.reason);
    }

private:
    std::string deadline() const {
        if (!settings_.timeout) return "";
        return fmt::format("   (or wait {}: then they continue by themselves)",
                           format_duration(*settings_.timeout));
    }

    Settings settings_;
};

}  // namespace

std::unique_ptr<Module> make_terminal_module() { return std::make_unique<TerminalModule>(); }

}  // namespace debugger_stop
