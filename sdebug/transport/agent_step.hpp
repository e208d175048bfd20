#pragma once

#include <map>

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/protocol/agent.hpp"
#include "debugger_stop/wire/lines.hpp"
#include "sdebug/transport/no_delay_sockets.hpp"

namespace debugger_stop {

/// Where a set of agents runs.
struct Allocation {
    std::optional<slurm::Job> job;  ///< Without one, srun makes a job of its own.
    std::string partition;          ///< For that job. Empty for Slurm's default.
    bool is_this_host = false;      ///< One agent, without Slurm. Its node's name is empty.
};

/// One srun, and the agent that it has started on each of some nodes.
class AgentStep {
public:
    struct Events {
        /// If this throws, the node is lost.
        std::function<void(const std::string& node, AgentMessage)> on_message;
        /// `predicate` completes a sentence that starts with the node's name.
        std::function<void(const std::string& node, const std::string& predicate)> on_lost;
        /// srun has ended. The predicate is for the nodes that were left.
        std::function<void(const std::string& predicate)> on_end;
    };

    /// With `is_for_debugger`, the agents get to take their breakpoints out even if we are killed.
    AgentStep(EventLoop& loop, Allocation allocation, const std::vector<std::string>& nodes,
              const Request& first, bool is_for_debugger, Events events);
    AgentStep(const AgentStep&) = delete;
    /// Does not wait for the agents.
    ~AgentStep();

    bool is_in(const Allocation& allocation) const;
    std::vector<std::string> nodes() const;
    bool has_node(const std::string& node) const { return nodes_.contains(node); }
    /// Whether the node's agent has said something.
    bool has_started_on(const std::string& node) const { return nodes_.at(node).has_started; }
    std::size_t lost_nodes() const { return lost_nodes_; }

    /// srun passes input on only while all its nodes are there.
    bool takes_requests() const { return input_ && started_nodes_ == nodes_.size() && lost_nodes_ == 0; }
    /// `node` may be every_node.
    void send(std::string_view node, const FrontMessage& message);

    void lose(const std::string& node, const std::string& predicate);
    /// Ends the step, with no further events.
    void cancel();

private:
    struct Node {
        bool has_started = false;
        bool is_lost = false;
    };

    /// What srun's errors have been about so far.
    enum class Errors { none, nodes, whole_step };

    void handle_output(std::string_view bytes);
    void handle_error(std::string_view line);
    void handle_closed_stream();

    Allocation allocation_;
    Events events_;
    std::map<std::string, Node, std::less<>> nodes_;
    std::size_t started_nodes_ = 0;
    std::size_t lost_nodes_ = 0;

    std::optional<Child> srun_;
    std::optional<Stream> input_;
    std::optional<Stream> output_;
    std::optional<Stream> error_output_;
    int open_streams_ = 2;
    std::optional<NoDelaySockets> sockets_;
    LineReader lines_;
    std::string unfinished_error_;
    std::string first_error_;
    Errors errors_ = Errors::none;
    bool is_cancelled_ = false;
};

}  // namespace debugger_stop
