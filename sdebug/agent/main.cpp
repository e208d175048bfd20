// sdebug-agent: sdebug starts one on each node, as the job's user, in a side step, and one on its own host to
// read debug information. See protocol/agent.hpp. A helper also starts one, to read the job's files for it.
// See protocol/inspection.hpp.

#include <sys/prctl.h>
#include <unistd.h>

#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/protocol/inspection.hpp"
#include "sdebug/agent/for_helper/serve.hpp"
#include "sdebug/agent/sdebug_link.hpp"
#include "sdebug/agent/serve.hpp"

int main(int argc, char** argv) {
    using namespace debugger_stop;
    const bool is_for_helper = argc == 2 && argv[1] == agent_for_helper;
    if (!is_for_helper && (argc != 3 || argv[1] != agent_protocol)) {
        std::fputs("error: sdebug-agent is only for the sdebug of its own release\n", stderr);
        return EXIT_FAILURE;
    }

    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    for (const int signal : signals_for_the_job) std::signal(signal, SIG_IGN);
    const sigset_t child = signal_set({SIGCHLD});
    sigprocmask(SIG_BLOCK, &child, nullptr);
    raise_descriptor_limit();

    if (is_for_helper) serve_helper();
    prctl(PR_SET_DUMPABLE, 1);  // The file is execute-only for the sake of the other use.
    try {
        serve_sdebug(from_argument(argv[2]));
    } catch (const std::exception& error) {
        std::fprintf(stderr, "error: sdebug-agent: %s\n", error.what());
        _exit(EXIT_FAILURE);
    }
    _exit(EXIT_SUCCESS);  // Not exit(): a thread may still be reading a file that it was too slow for.
}
