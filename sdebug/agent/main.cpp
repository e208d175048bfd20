// sdebug-agent: sdebug starts one on each node, as the job's user, in a side step. See sdebug/protocol.hpp.
// A helper also starts one, to read the job's files for it. See debugger_stop/protocol/inspection.hpp.

#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/protocol/inspection.hpp"
#include "debugger_stop/wire/lines.hpp"
#include "sdebug/agent/for_helper/serve.hpp"
#include "sdebug/agent/tasks.hpp"

namespace debugger_stop {

std::string node_name() {
    const char* name = std::getenv("SLURMD_NODENAME");
    return name != nullptr ? name : "";
}

void tell_sdebug(const AgentMessage& message) {
    std::ignore = write_all(STDOUT_FILENO, to_lines(node_name(), encode(message)));  // Or it has gone.
}

namespace {

void serve(const Request& request) {
    if (const auto* check = std::get_if<CheckNode>(&request.task))
        return tell_sdebug(Answer{.result = check_node(*check)});
    if (const auto* traps = std::get_if<RemoveTraps>(&request.task)) {
        remove_traps(*traps);
        return tell_sdebug(Answer{.result = StateChange{}});
    }
    HelperLink helper(connect_to_helper(request.step));
    NodeStep step(helper, request);
    BinaryCache binaries;
    std::visit(
        Overloaded{
            [&](const ListRanks&) { tell_sdebug(step.answer(list_ranks(step))); },
            [&](const SetState& change) { tell_sdebug(step.answer(set_state(step, change))); },
            [&](const TakeStacks& task) { tell_sdebug(step.answer(take_stacks(step, task, binaries))); },
            [&](const LookIntoMpi& task) { tell_sdebug(step.answer(look_into_mpi(step, task))); },
            [&](const Debug& debug) { serve_debugger(step, debug); },
            [](const CheckNode&) {},
            [](const RemoveTraps&) {},
        },
        request.task);
}

}  // namespace
}  // namespace debugger_stop

int main(int argc, char** argv) {
    using namespace debugger_stop;
    const bool is_for_helper = argc == 2 && argv[1] == agent_for_helper;
    if (!is_for_helper && (argc != 3 || argv[1] != agent_protocol)) {
        std::fputs("error: sdebug-agent is only for the sdebug of its own release\n", stderr);
        return EXIT_FAILURE;
    }
    std::signal(SIGPIPE, SIG_IGN);
    for (const int signal : signals_for_the_job) std::signal(signal, SIG_IGN);
    const sigset_t child = signal_set({SIGCHLD});
    sigprocmask(SIG_BLOCK, &child, nullptr);
    raise_descriptor_limit();
    if (is_for_helper) serve_helper();
    prctl(PR_SET_DUMPABLE, 1);  // The file is execute-only for the sake of the other use.
    try {
        serve(from_argument(argv[2]));
    } catch (const std::exception& error) {
        tell_sdebug(Answer{.result = Failure{error.what()}});
    }
    return EXIT_SUCCESS;  // Slurm's accounts would show a failed step in the user's job.
}
