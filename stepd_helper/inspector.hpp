#pragma once

#include <deque>

#include "debugger_stop/channel.hpp"
#include "debugger_stop/child.hpp"
#include "debugger_stop/inspection_protocol.hpp"

namespace debugger_stop {

/// The helper's side of inspection_protocol.hpp. It starts the agent, kills one that takes too long, and
/// starts another when one has died. Every question gets an answer, if only an InspectionFailure.
class Inspector {
public:
    using OnAnswer = std::function<void(InspectionAnswer)>;

    struct Events {
        /// Takes our end of a new agent's connection of local_protocol.hpp.
        std::function<void(Fd)> on_connection;
        /// Agents cannot be started, or keep dying. All questions fail from now on.
        std::function<void(const std::string& reason)> on_lost;
        /// After each of the callbacks of ask().
        Callback on_progress;
    };

    Inspector(EventLoop& loop, Events events);
    /// Never waits for the agent, which may be stuck in the kernel.
    ~Inspector();

    /// The agent has `limit` for this question, once its turn has come. `on_stall` is called if meanwhile
    /// is_stalled() becomes true. Neither callback comes before this returns.
    /// A routine question that has stalled is given up as soon as a report waits behind it.
    void ask(Inspection::Question question, Duration limit, OnAnswer on_answer, Callback on_stall = {});

    /// Whether the present question has taken so long that no healthy thread should wait for the agent.
    bool is_stalled() const { return is_stalled_; }

    bool is_lost() const { return why_lost_.has_value(); }

    /// Takes the end of any child of the helper's.
    void child_ended(pid_t child, WaitStatus status);

private:
    struct Pending {
        Inspection inspection;
        Duration limit;
        OnAnswer on_answer;
        Callback on_stall;
    };

    void start_agent();
    void drop_agent();
    void send_next();
    void stall();
    void make_way_for_a_report();
    void time_out(Duration limit);
    void answer(InspectionAnswer answer);

    EventLoop& loop_;
    Events events_;
    std::optional<Child> agent_;
    std::optional<Channel<InspectionAnswer, Inspection>> channel_;
    std::deque<Pending> pending_;  ///< The first has been sent, if `deadline_` is set.
    Timer deadline_;
    Timer stall_;
    bool is_stalled_ = false;
    unsigned deaths_since_an_answer_ = 0;
    std::optional<std::string> why_lost_;
};

}  // namespace debugger_stop
