#pragma once

#include "sdebug/target/target.hpp"
#include "sdebug/transport/agents.hpp"

namespace debugger_stop {

/// sdebug's way to the ranks of one step, for the whole of a command.
class Connection {
public:
    /// `program` is that of --program. `timeout` is for each node to answer one question.
    Connection(Target target, std::string program, Duration timeout, bool is_for_debugger);

    const Target& target() const { return target_; }
    void set_target(Target target) { target_ = std::move(target); }
    void set_timeout(Duration timeout) { timeout_ = timeout; }

    /// Forgets the frames of the last command.
    void begin_command(Duration timeout);

    EventLoop& loop() { return loop_; }
    Agents& agents() { return agents_; }

    /// Asks all nodes of the target, and of its related steps. Gives the launches that it may mean, or else
    /// itself,
    /// settled as its tasks. Later questions use the same side step.
    std::vector<Target> find_launches();

    /// Makes the only one of those the target. Throws if there are several.
    void settle();

    /// Gets each result that has been accepted. It is for those that are no part of a Snapshot.
    using OnResult = std::function<void(const Placement&, const Result&)>;

    /// Puts a question to the nodes of the chosen ranks, and waits for them. Frames are yet to be named.
    /// If the tasks turn out to be launchers, it settles the target and asks their ranks.
    Snapshot ask(const Selection& selection, const Question& question, const OnResult& on_result = {});
    /// Builds the orders that put `question` to the chosen ranks, for Agents::start.
    std::vector<Order> orders(const Selection& selection, const Question& question,
                              bool with_other_parts = false);

    /// Starts the agent on this host, which has time to get ready while Slurm starts the others.
    void prepare_to_name(bool with_lines);

    /// Names the frames of a snapshot that ask() gave. Each file is read by one process: on this host if it
    /// has the same file, with its debug information, and else on one node.
    void name_frames(Snapshot& snapshot, bool with_lines = true, bool full = false);

private:
    std::vector<Order> naming_orders(const std::map<Naming::Reader, std::vector<FileAddresses>>& questions,
                                     const NameCode& blank);

    Target target_;
    std::string program_;
    Duration timeout_;
    EventLoop loop_;
    Agents agents_;
    std::vector<Placement> readers_{Placement()};  ///< By Naming::Reader. The first is this host.
    Naming naming_{0};
};

}  // namespace debugger_stop
