#include "spank/starter/sdebug_command.hpp"

#include <dlfcn.h>

#include <utility>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "spank/starter/srun.hpp"

namespace debugger_stop {
namespace {

std::string sdebug_path() {
    Dl_info starter{};
    dladdr(reinterpret_cast<void*>(&sdebug_path), &starter);
    return folder_of(starter.dli_fname) + SDEBUG_PATH;
}

}  // namespace

void SdebugCommand::start(const std::string& command, StepId step) try {
    if (sdebug_) return;
    Pipe output;
    const int both = output.write_end.get();
    sdebug_.emplace(Child::Options{.arguments = {sdebug_path(), command, to_string(step)},
                                   .descriptors = {Child::dev_null, both, both},
                                   .own_session = true,
                                   .signal_when_orphaned = SIGKILL});
    output_.emplace(
        loop_, std::move(output.read_end), [this](std::string_view bytes) { text_ += bytes; },
        [this] { report(); });
} catch (const std::exception& error) {
    srun::complain(fmt::format("cannot run sdebug {}: {}", command, error.what()));
}

void SdebugCommand::report() {
    const std::string text = std::exchange(text_, {});
    const auto lines = split(text, "\n");
    srun::report({lines.begin(), lines.end()});
    sdebug_.reset();
    output_.reset();
}

}  // namespace debugger_stop
