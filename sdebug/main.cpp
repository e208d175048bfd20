#include <csignal>

#include "sdebug/cli/command_line.hpp"

int main(int argc, char** argv) {
    using namespace debugger_stop;
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    return static_cast<int>(reporting_errors([&] {
        const ParsedCommand command = parse_command({argv + 1, argv + argc});
        return command.run != nullptr ? command.run(command.invocation) : ExitStatus::done;
    }));
}
