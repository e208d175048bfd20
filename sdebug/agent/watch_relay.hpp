#pragma once

#include <map>
#include <optional>

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/protocol/agent.hpp"
#include "sdebug/agent/helper_link.hpp"
#include "sdebug/agent/node_step.hpp"
#include "sdebug/agent/program_scanner.hpp"

namespace debugger_stop {

/// The agent's part of `sdebug watch`: starts a helper for each step's ranks on this node, and carries what
/// that and sdebug say to each other.
class WatchRelay {
public:
    explicit WatchRelay(EventLoop& loop) : loop_(loop), deadline_(loop) {}

    WatchStarted start(NodeStep& step, const RankList& known, const Request& request,
                       const StartWatch& question);
    void handle(const WatchData& data);

    /// Has the helpers let go of their ranks. Slurm would kill them if we exited first.
    void end_all(Callback on_done);

private:
    struct Helper {
        Fd socket;
        std::optional<Stream> stream;
    };

    void handle_exit(Rank helper);

    EventLoop& loop_;
    std::map<Rank, Helper> helpers_;
    Callback on_done_;
    Timer deadline_;
};

Done clean_up_watch(NodeStep& step, const CleanUpWatch& question, ProgramScanner& scanner);

}  // namespace debugger_stop
