#pragma once

#include <map>

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/wire/channel.hpp"
#include "spank/starter/launches.hpp"
#include "spank/starter/listener.hpp"

namespace debugger_stop {

/// mpirun would pass a SIGCONT that it does not need on to its ranks.
void continue_if_stopped(const Process& process);

/// Stands in for srun's starter where an mpirun starts the ranks. It has a helper of its own follow a process
/// on this host, and serves the helpers of the daemons that an mpirun beneath that process starts on other
/// nodes.
class Coordinator {
public:
    /// `followed` is a process of `step`, and may be stopped at its exec. `ready` is closed once its children
    /// will be seen.
    Coordinator(Settings settings, StepId step, const Process& followed, Fd ready);

    /// Returns when every helper has finished.
    void run();

private:
    using HelperId = Launches::HelperId;

    struct Link {
        std::optional<Channel<HelperMessage, StarterMessage>> channel;
        std::optional<Hello> hello;
    };

    void give_contact();
    HelperId connect(Fd socket);
    void receive(HelperId helper, HelperMessage message);
    void admit(HelperId helper, Hello hello, std::string_view token);
    void handle_task_news(HelperId helper, const RankNews& news);
    void disconnect(HelperId helper, bool has_finished);
    void send(HelperId helper, const StarterMessage& message);

    Settings settings_;
    const Process& followed_;
    Fd ready_;
    EventLoop loop_;
    Launches launches_{loop_, settings_, std::bind_front(&Coordinator::send, this)};
    Fd local_listener_;
    Watch local_watch_;
    std::optional<Listener> listener_;  ///< A port is taken only when an mpirun needs it.
    std::map<HelperId, Link> links_;
    HelperId next_helper_ = 0;
    HelperId own_helper_ = 0;
    std::set<std::string> complaints_;
};

}  // namespace debugger_stop
