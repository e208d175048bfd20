#pragma once

#include "sdebug/target/target.hpp"
#include "sdebug/transport/agents.hpp"

namespace debugger_stop {

/// sdebug's way to the ranks of one step, for the whole of a command.
class Connection {
public:
    /// `timeout` is for each node to answer one question.
    Connection(Target target, Duration timeout, bool is_for_debugger);

    const Target& target() const { return target_; }
    EventLoop& loop() { return loop_; }
    Agents& agents() { return agents_; }

    /// Gets each result that has been accepted. It is for those that are no part of a Snapshot.
    using OnResult = std::function<void(const Placement&, const Result&)>;

    /// Puts a question to the nodes of the chosen ranks, and waits for them. Frames are yet to be named.
    Snapshot ask(const Selection& selection, const Question& question, const OnResult& on_result = {});
    /// Builds the orders that put `question` to the chosen ranks of `scope`, for Agents::start.
    std::vector<Order> orders(const Target& scope, const Selection& selection, const Question& question);

    /// Names the frames of a snapshot that ask() gave. Each file is read by one process: on this host if it
    /// has the same file, with its debug information, and else on one node.
    void name_frames(Snapshot& snapshot, bool with_lines = true, bool full = false);

private:
    std::vector<Order> naming_orders(const std::map<Naming::Reader, std::vector<FileAddresses>>& questions,
                                     const NameCode& blank);

    Target target_;
    Duration timeout_;
    EventLoop loop_;
    Agents agents_;
    std::map<Rank, std::vector<Placement>> placements_;  ///< Of each component, by its first rank.
    std::vector<Placement> readers_{Placement()};        ///< By Naming::Reader. The first is this host.
    Naming naming_{0};
};

}  // namespace debugger_stop
