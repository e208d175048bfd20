#pragma once

#include <list>

#include "debugger_stop/model/step_parts.hpp"
#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/protocol/agent.hpp"
#include "debugger_stop/slurm/side_step.hpp"
#include "debugger_stop/wire/lines.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/transport/no_delay_sockets.hpp"

namespace debugger_stop {

/// Where agents are to run, in one allocation, and what they are to do.
struct Deployment {
    std::optional<slurm::Job> job;
    Request request;
    std::vector<Placement> nodes;
    std::string partition;  ///< Without a job, where to make one. Empty for Slurm's default.
};

/// Starts one agent a node through Slurm, and sees to it that each either answers in time or is accounted
/// for.
class Fleet {
public:
    struct Listener {
        std::function<void(const Placement&, Result)> on_result;
        /// Called once, when no answer is awaited any more.
        Callback on_settled;
        /// These two are for what follows a Debug request.
        std::function<void(const AgentMessage&)> on_message;
        Callback on_all_gone;
    };

    Fleet(EventLoop& loop, std::vector<Deployment> deployments, Duration timeout, Listener listener);
    Fleet(const Fleet&) = delete;
    /// Does not wait for the agents. Those that have not answered are cancelled; the others end by
    /// themselves.
    ~Fleet();

    void send(const std::string& node, Rank rank, const FrontMessage& message);

    bool has_lost_a_node() const;
    const Missing& missing() const { return missing_; }
    const RankSet& exited() const { return exited_; }

private:
    /// One srun.
    struct Launch {
        Deployment deployment;
        std::map<std::string, Placement> awaited;
        std::optional<Child> srun;
        std::optional<Stream> input;
        std::optional<Stream> output;
        std::optional<Stream> errors;
        NoDelaySockets sockets;
        LineReader lines;
        std::string complaints;
        int open_streams = 2;
        bool lost_a_node = false;
        bool has_timed_out = false;
    };

    void launch(Deployment deployment);
    void handle_output(Launch& launch, std::string_view bytes);
    void handle_answer(Launch& launch, const std::string& node, Answer answer);
    void handle_complaints(Launch& launch, std::string_view bytes);
    void handle_end(Launch& launch);
    void give_up(Launch& launch, const std::string& node, const std::string& predicate);
    void give_up_on_all(Launch& launch, const std::string& predicate);
    std::vector<std::string> awaited_nodes() const;
    void check_settled();

    EventLoop& loop_;
    Listener listener_;
    std::list<Launch> launches_;
    Missing missing_;
    RankSet exited_;
    Timer deadline_;
    Timer progress_beat_;
    Progress progress_;
};

}  // namespace debugger_stop
