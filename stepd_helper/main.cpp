// debugger-stop-helper: slurmstepd starts one for each node of a step that asked for it.
// The first stage, in privileged/, stops the tasks at exec. The second has only the user's rights.
// A coordinator or `sdebug watch` starts it as the user, with arguments, and then there is no first stage.

#include <cstdio>
#include <cstdlib>
#include <span>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/protocol/stepd.hpp"
#include "stepd_helper/privileged/identity.hpp"
#include "stepd_helper/privileged/stage.hpp"
#include "stepd_helper/session.hpp"

namespace debugger_stop {
namespace {

/// The arguments are a job, a step and, from a coordinator, the pid to follow. Standard input is the way to
/// whoever stands in for the starter.
void serve_as_user(std::span<char*> arguments) {
    set_signals_and_limits();
    const auto number = [&](int index) { return parse_number<std::uint32_t>(arguments[index]).value(); };
    StoppedTasks followed{
        .step = {number(0), number(1)}, .starter = Fd(STDIN_FILENO), .signal_on_failure = 0};
    if (arguments.size() > 2) followed.tasks.emplace_back(static_cast<pid_t>(number(2)));
    Session(std::move(followed), std::nullopt).run();
}

}  // namespace
}  // namespace debugger_stop

int main(int argc, char** argv) {
    using namespace debugger_stop;
    try {
        argc >= 3 ? serve_as_user(std::span(argv, argc).subspan(1))
                  : Session(run_privileged_stage(), stepd::helper_socket).run();
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "debugger-stop-helper: %s\n", error.what());
        stepd::HelperStatus status;
        std::snprintf(status.problem.data(), status.problem.size(), "%s", error.what());
        stepd::send_all(stepd::helper_socket, &status);
        return EXIT_FAILURE;
    }
}
