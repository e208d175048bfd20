#include "spank/starter/sdebug_command.hpp"

#include <unistd.h>

#include <utility>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {

void SdebugCommand::start(std::vector<std::string> arguments, OnOutput on_output) {
    launch({.arguments = std::move(arguments), .signal_when_orphaned = SIGKILL}, "", std::move(on_output));
}

void SdebugCommand::start_with_input(std::vector<std::string> arguments, std::string_view input,
                                     OnOutput on_output) {
    launch({.arguments = std::move(arguments)}, input, std::move(on_output));
}

void SdebugCommand::launch(Child::Options options, std::string_view input, OnOutput on_output) try {
    if (sdebug_) return;
    on_output_ = on_output ? std::move(on_output) : host::report;
    output_ = memory_file();
    options.arguments.insert(options.arguments.begin(), host::installed_path("sdebug"));
    options.arguments.push_back("--clusters=" + slurm::cluster_name());
    const Fd input_file = memory_file(input);
    options.descriptors = {input_file.get(), output_.get(), output_.get()};
    options.own_session = true;
    exit_.emplace(loop_, sdebug_.emplace(options).process().pidfd(), [this] { finish(); });
} catch (const std::exception& error) {
    host::complain(fmt::format("cannot run sdebug: {}", error.what()));
}

void SdebugCommand::await(Duration limit) {
    if (!sdebug_) return;
    if (!sdebug_->process().exits_within(limit)) sdebug_->abandon();
    finish();
}

void SdebugCommand::finish() {
    exit_.reset();
    sdebug_.reset();
    lseek(output_.get(), 0, SEEK_SET);
    const std::string text = read_to_end(std::exchange(output_, {}).get()).value_or("");
    const auto lines = split(text, "\n");
    std::exchange(on_output_, {})({lines.begin(), lines.end()});
}

}  // namespace debugger_stop
