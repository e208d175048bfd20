#pragma once

#include <map>

#include "sdebug/agent/breakpoint_cleaner.hpp"
#include "sdebug/agent/gdb/gdbserver_proxy.hpp"
#include "sdebug/agent/node_step.hpp"

namespace debugger_stop {

/// Serves a Debug request: one gdbserver for each process, all through the step's input and output.
class DebugServer {
public:
    /// `on_idle` is called when all processes are free again. The helper takes them back when this is
    /// destroyed.
    DebugServer(EventLoop& loop, const Request& request, Callback on_idle);

    const Answer& answer() const { return answer_; }
    bool is_idle() const { return ended_ == proxies_.size(); }

    /// These ignore a process that is not ours: another component of the step may have an agent on this node.
    void handle(const DebugData& data);
    void handle(const DebugEnded& ended);
    void handle(Files files) const;

    void end_all();

private:
    void start_gdbserver(EventLoop& loop, const SelectedProcess& selected, const Debug& debug);

    BreakpointCleaner cleaner_;
    HelperLink helper_;
    NodeStep step_;
    Callback on_idle_;
    std::map<Member, GdbserverProxy> proxies_;
    std::size_t ended_ = 0;
    Answer answer_;
};

}  // namespace debugger_stop
