// Tells the person at srun's terminal what is stopped and what to do next, in a few lines at any size.

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/module.hpp"

namespace debugger_stop {
namespace {

class TerminalModule : public Module {
public:
    explicit TerminalModule(bool has_mpir) : has_mpir_(has_mpir) {}

    void init(const Settings& settings) override { settings_ = settings; }

    void after_spawn(const ProcessTable& table) override {
        announce(table, table.ranks_in(ProcessState::stopped));
    }

    void changed(const ProcessTable& table, const RankSet& arrived) override {
        if (!arrived.empty()) announce(table, arrived.common(table.ranks_in(ProcessState::stopped)));
    }

private:
    void announce(const ProcessTable& table, const RankSet& stopped) {
        if (stopped.empty()) return;
        const std::string step = table.name();
        const bool all = stopped.size() == table.entries.size();
        // A rank also stops where its condition has no value.
        host::say(fmt::format("{}{} of step {} stopped at {} on {}", counted(stopped.size(), "rank"),
                              all ? "" : fmt::format(" ({})", stopped.abbreviated()), step,
                              settings_.place(false), slurm::fold_hosts(table.nodes_of(stopped))));
        tell_of_the_awaited(table);
        if (std::exchange(has_advised_, true)) return;

        const std::string& program = *table.entries[stopped.front()].executable;
        if (settings_.program.empty() && is_wrapper(program)) {
            host::say(fmt::format(
                "  note:      that is {}; to stop the program that it starts, add --debugger-program=NAME",
                program));
        }
        const std::string attach = fmt::format("   (or attach a debugger to srun: pid {} on {})",
                                               table.starter_pid, table.starter_host);
        host::say(fmt::format("  debug:     sdebug gdb {} --ranks {}{}", step, stopped.front(),
                              has_mpir_ ? attach : ""));
        host::say(fmt::format("  continue:  sdebug continue {}{}", step, deadline()));
    }

    static void tell_of_the_awaited(const ProcessTable& table) {
        RankSet awaited;
        for (Rank rank = 0; rank < table.entries.size(); ++rank) {
            if (table.entries[rank].is_awaited) awaited.insert(rank);
        }
        if (!awaited.empty())
            host::say(fmt::format("  running:   {}, which will stop on getting there", awaited.described()));
    }

    std::string deadline() const {
        if (!settings_.timeout) return "";
        return fmt::format("   (or wait {}: then they continue by themselves)",
                           format_duration(*settings_.timeout));
    }

    bool has_mpir_;
    Settings settings_;
    bool has_advised_ = false;
};

}  // namespace

std::unique_ptr<Module> make_terminal_module(bool has_mpir) {
    return std::make_unique<TerminalModule>(has_mpir);
}

}  // namespace debugger_stop
