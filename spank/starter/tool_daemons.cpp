#include "spank/starter/tool_daemons.hpp"

#include <csignal>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "debugger_stop/slurm/side_step.hpp"

namespace debugger_stop {

void ToolDaemons::start(const std::vector<std::string>& command) try {
    for (const auto& [job, nodes] : control_.nodes_by_job()) {
        const SideStep step{slurm::load_job(job), nodes, std::string(tool_daemon_step_name), {}, command};
        Child::Options options =
            step.launcher(read_link("/proc/self/exe").value_or("srun"), host::installed_path(""));
        options.descriptors = {Child::dev_null, STDERR_FILENO, STDERR_FILENO};  // Not into the job's output.
        options.own_session = true;
        options.signal_when_orphaned = SIGTERM;

        const auto launcher = launchers_.insert(launchers_.end(), Launcher{Child(options)});
        launcher->exit.emplace(
            control_.loop(), launcher->srun.process().pidfd(), [this, launcher, program = command[0]] {
                const int status = launcher->srun.wait().shell_status();
                launchers_.erase(launcher);
                if (status != 0 && control_.step_lives()) {
                    host::complain(fmt::format("the tool's daemon {} failed with status {}",
                                               in_quotes(program), status));
                }
            });
    }
} catch (const std::exception& error) {
    host::complain(fmt::format("cannot start the tool's daemon {}: {}", in_quotes(command[0]), error.what()));
}

void ToolDaemons::end() {
    // Each srun has had SIGTERM, because the starter's thread has ended, and is killing its step.
    for (const Launcher& launcher : launchers_) launcher.srun.process().exits_within(std::chrono::seconds(2));
    launchers_.clear();
}

}  // namespace debugger_stop
