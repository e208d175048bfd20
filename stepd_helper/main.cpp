// debugger-stop-helper: slurmstepd starts one for each node of a step that asked for it.
// The first stage, in privileged/, stops the tasks at exec. The second has only the user's rights.

#include <cstdio>
#include <cstdlib>

#include "debugger_stop/protocol/stepd.hpp"
#include "stepd_helper/privileged/stage.hpp"
#include "stepd_helper/session.hpp"

int main() {
    using namespace debugger_stop;
    try {
        Session(run_privileged_stage(), stepd::helper_socket).run();
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "debugger-stop-helper: %s\n", error.what());
        stepd::HelperStatus status;
        std::snprintf(status.problem.data(), status.problem.size(), "%s", error.what());
        stepd::send_all(stepd::helper_socket, &status);
        return EXIT_FAILURE;
    }
}
