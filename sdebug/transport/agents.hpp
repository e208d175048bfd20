#pragma once

#include <list>
#include <set>

#include "sdebug/transport/agent_step.hpp"

namespace debugger_stop {

/// A request, and the nodes of one allocation that are to answer it.
struct Order {
    Allocation allocation;
    Request request;
    std::vector<Placement> placements;
};

/// Gets requests to agents, and sees to it that each node either answers in time or is accounted for.
///
/// The first request for an allocation starts a side step, and the later ones use that. A further step is
/// started only for nodes that it lacks, when one of its nodes has failed, or for gdb on a few nodes of a
/// large job.
class Agents {
public:
    /// If this throws, the answer counts as bad, which costs only its node.
    using OnAnswer = std::function<void(const Placement&, Answer)>;
    /// Takes the nodes that gave no answer.
    using OnDone = std::function<void(Missing)>;

    /// What follows a Debug, RunRanks or StartWatch request.
    struct DebugEvents {
        std::function<void(const AgentMessage&)> on_message;
        /// These nodes' agents have gone, from a step that has served that request.
        std::function<void(const std::vector<std::string>& nodes)> on_gone;
    };

    Agents(EventLoop& loop, bool is_for_debugger) : loop_(loop), is_for_debugger_(is_for_debugger) {}

    /// No callback comes before this returns.
    void start(std::vector<Order> orders, Duration timeout, OnAnswer on_answer, OnDone on_done);
    /// The same, but it runs the loop until all is done.
    Missing ask(std::vector<Order> orders, Duration timeout, OnAnswer on_answer);

    void set_debug_events(DebugEvents events) { debug_events_ = std::move(events); }
    void send_for_debugger(const std::string& node, const FrontMessage& message);
    /// To every agent that has had such a request.
    void send_to_all(const FrontMessage& message);

    /// Whether send_for_debugger() can still reach every node.
    bool reaches_debuggees() const;

private:
    /// One call of start().
    struct Round {
        Duration timeout;
        OnAnswer on_answer;
        OnDone on_done;
        Timer deadline;
        Missing missing;
    };

    /// An order that some nodes have yet to answer.
    struct Pending {
        Round* round = nullptr;
        Order order;
        std::map<std::string, RankSet> awaited;
        AgentStep* step = nullptr;
        std::size_t lost_before = 0;  ///< Of that step's nodes.
        bool is_sent = false;  ///< One that is too large for an argument waits until the step takes input.
    };

    void dispatch(Round& round, Order order);
    AgentStep& launch(const Allocation& allocation, const std::vector<std::string>& nodes,
                      const Request& first);
    void dispatch_again(std::uint32_t number);
    std::vector<std::uint32_t> pending_on(const AgentStep& step) const;
    void handle_message(AgentStep& step, const std::string& node, AgentMessage message);
    void handle_answer(Pending& pending, const std::string& node, Answer answer);
    void handle_loss(AgentStep& step, const std::string& node, const std::string& predicate);
    void handle_end(AgentStep& step, const std::string& predicate);
    void handle_deadline(Round& round);
    static void give_up(Pending& pending, const std::string& node, const std::string& predicate);
    void finish_rounds();

    EventLoop& loop_;
    bool is_for_debugger_;
    DebugEvents debug_events_;
    std::list<std::optional<AgentStep>> steps_;
    std::set<AgentStep*> debug_steps_;
    std::list<Round> rounds_;
    std::map<std::uint32_t, Pending> pending_;  ///< By the request's number.
    std::uint32_t last_number_ = 0;
    /// Nodes that are not worth waiting for again, each with its predicate.
    std::map<std::string, std::string> unreachable_;
};

}  // namespace debugger_stop
