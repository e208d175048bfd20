#pragma once

#include "debugger_stop/wire/channel.hpp"
#include "stepd_helper/agent_server.hpp"
#include "stepd_helper/node_launches.hpp"
#include "stepd_helper/privileged/stage.hpp"

namespace debugger_stop {

/// The helper's second stage: serves the starter until the node's last task has ended.
class Session {
public:
    /// Without a socket, slurmstepd has not started us, and the one task is a process that a coordinator
    /// follows. With no task either, we are for `sdebug watch`.
    Session(StoppedTasks stopped, std::optional<int> stepd_socket);
    void run() { loop_.run(); }

private:
    void handle_starter(const StarterMessage& message);
    void follow(const Plan& plan);
    void lose_starter(const std::string& problem);
    InspectionClient::Events agent_events(Callback on_agent_gone);
    void lose_agent(const std::string& reason);
    void handle_stepd(int socket);
    void look_for_outside_continue();
    bool has_work() const;
    void update();
    void send(const HelperMessage& message);

    EventLoop loop_;
    InspectionClient scanner_;
    InspectionClient inspector_;
    bool is_for_watch_;
    std::optional<Process> followed_;
    NodeLaunches launches_;
    Contact::Token starter_token_;
    std::optional<Channel<StarterMessage, HelperMessage>> starter_;
    std::optional<Watch> tasks_end_;  // Gone once the last task has ended.
    StepId step_;
    std::optional<AgentServer> agents_;
    Timer heartbeat_{loop_};
    Timer outside_poll_{loop_};
    bool must_confirm_release_ = false;
    bool must_confirm_adoption_ = false;
    bool has_reports_ = false;
};

}  // namespace debugger_stop
