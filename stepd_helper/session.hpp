#pragma once

#include "debugger_stop/wire/channel.hpp"
#include "stepd_helper/agent_server.hpp"
#include "stepd_helper/crash_reporter.hpp"
#include "stepd_helper/hang_detector.hpp"
#include "stepd_helper/node_ranks.hpp"
#include "stepd_helper/privileged/stage.hpp"

namespace debugger_stop {

/// The helper's second stage: serves the starter until the node's last task has ended.
class Session {
public:
    Session(StoppedTasks stopped, int stepd_socket);
    void run() { loop_.run(); }

private:
    void handle_starter(const StarterMessage& message);
    void follow(const Plan& plan);
    void lose_starter(const std::string& problem);
    InspectionClient::Events agent_events(Callback on_agent_gone);
    void lose_agent(const std::string& reason);
    void end_reports();
    void handle_stepd();
    void send_stacks();
    void send_names(const SendNames& request);

    void look_for_outside_continue();
    void start_timeout();
    void time_out();
    void continue_ranks(const RankSet& ranks, ContinueScope scope);
    /// Continues the ranks for which that is pending, and reports what has changed.
    void update();
    void send(const HelperMessage& message);
    void report();

    EventLoop loop_;
    InspectionClient scanner_;
    InspectionClient inspector_;
    NodeRanks ranks_;
    Contact::Token starter_token_;
    std::optional<Channel<StarterMessage, HelperMessage>> starter_;
    int stepd_socket_;
    std::optional<Watch> stepd_;  // Gone once the last task has ended.
    StepId step_;
    std::optional<AgentServer> agents_;
    std::optional<CrashReporter> crashes_;
    std::optional<HangDetector> hangs_;
    Timer heartbeat_{loop_};
    std::optional<Duration> time_allowed_;
    NodeRanks::Clock::time_point published_at_;
    bool function_was_found_ = false;
    bool must_confirm_release_ = false;
    bool has_reports_ = false;
    Timer timeout_{loop_};
    Timer outside_poll_{loop_};
    Timer debugger_poll_{loop_};
};

}  // namespace debugger_stop
