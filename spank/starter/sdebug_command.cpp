#include "spank/starter/sdebug_command.hpp"

#include <utility>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {

void SdebugCommand::start(std::vector<std::string> arguments, OnOutput on_output) try {
    if (sdebug_) return;
    on_output_ = on_output ? std::move(on_output) : host::report;
    arguments.insert(arguments.begin(), host::installed_path(SDEBUG_PATH));
    arguments.push_back("--clusters=" + slurm::cluster_name());
    Pipe output;
    const int both = output.write_end.get();
    sdebug_.emplace(Child::Options{.arguments = std::move(arguments),
                                   .descriptors = {Child::dev_null, both, both},
                                   .own_session = true,
                                   .signal_when_orphaned = SIGKILL});
    output_.emplace(
        loop_, std::move(output.read_end), [this](std::string_view bytes) { text_ += bytes; },
        [this] { finish(); });
} catch (const std::exception& error) {
    host::complain(fmt::format("cannot run sdebug: {}", error.what()));
}

void SdebugCommand::finish() {
    const std::string text = std::exchange(text_, {});
    const auto lines = split(text, "\n");
    sdebug_.reset();
    output_.reset();
    std::exchange(on_output_, {})({lines.begin(), lines.end()});
}

}  // namespace debugger_stop
