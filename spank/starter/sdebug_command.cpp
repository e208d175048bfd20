#include "spank/starter/sdebug_command.hpp"

#include <utility>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {

void SdebugCommand::start(const std::string& command, const std::string& step) try {
    if (sdebug_) return;
    Pipe output;
    const int both = output.write_end.get();
    sdebug_.emplace(Child::Options{.arguments = {host::installed_path(SDEBUG_PATH), command, step,
                                                 "--clusters=" + slurm::cluster_name()},
                                   .descriptors = {Child::dev_null, both, both},
                                   .own_session = true,
                                   .signal_when_orphaned = SIGKILL});
    output_.emplace(
        loop_, std::move(output.read_end), [this](std::string_view bytes) { text_ += bytes; },
        [this] { report(); });
} catch (const std::exception& error) {
    host::complain(fmt::format("cannot run sdebug {}: {}", command, error.what()));
}

void SdebugCommand::report() {
    const std::string text = std::exchange(text_, {});
    const auto lines = split(text, "\n");
    host::report({lines.begin(), lines.end()});
    sdebug_.reset();
    output_.reset();
}

}  // namespace debugger_stop
