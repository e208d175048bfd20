#include "sdebug/gdb/debug_session.hpp"

namespace debugger_stop {

ExitStatus run_gdbserver(const Invocation& invocation) {
    if (isatty(STDIN_FILENO) != 0) {
        throw UsageError(
            "gdbserver talks to gdb, not to a terminal; in gdb, type: target remote | sdebug gdbserver ...");
    }
    DebugSession session(invocation, Debug{.attach_at_once = true}, 1);
    session.connect(session.links().front().debuggee.member, Fd(STDIN_FILENO), Fd(STDOUT_FILENO));
    return session.run();
}

}  // namespace debugger_stop
