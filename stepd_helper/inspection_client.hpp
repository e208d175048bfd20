#pragma once

#include <list>

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/protocol/inspection.hpp"
#include "debugger_stop/wire/channel.hpp"

namespace debugger_stop {

/// The helper's side of protocol/inspection.hpp. It starts an agent when there is a question, kills one that
/// takes too long, and replaces one that has died. Every question gets an answer, if only an
/// InspectionFailure.
class InspectionClient {
public:
    using OnAnswer = std::function<void(InspectionAnswer)>;

    struct Events {
        /// Takes our end of a new agent's connection of protocol/local.hpp.
        std::function<void(Fd)> on_connection;
        /// The agent has died or was killed, and what it knew has gone with it.
        Callback on_agent_gone;
        /// Agents cannot be started, or keep dying. All questions fail from now on.
        std::function<void(const std::string& reason)> on_lost;
        /// After each of the callbacks of ask().
        Callback on_progress;
    };

    /// The longest that a healthy thread is made to wait, once its program runs.
    static constexpr Duration short_wait = std::chrono::seconds(2);

    InspectionClient(EventLoop& loop, Events events);
    /// Never waits for the agent, which may be stuck in the kernel.
    ~InspectionClient();

    /// The answer comes within `limit`. `on_overdue` is called if it has not come within `short_wait`.
    /// Neither callback comes before this returns.
    void ask(Inspection::Question question, Duration limit, OnAnswer on_answer, Callback on_overdue = {});

    /// Whether some question has waited for longer than `short_wait`.
    bool is_stalled() const { return !pending_.empty() && pending_.front().is_overdue; }
    bool is_idle() const { return pending_.empty(); }
    bool is_lost() const { return why_lost_.has_value(); }

    /// Takes the end of any child of the helper's.
    void child_ended(pid_t child, WaitStatus status);

private:
    struct Pending {
        Inspection inspection;
        OnAnswer on_answer;
        Timer deadline;
        Timer overdue;
        bool is_sent = false;
        bool is_overdue = false;
    };
    using Place = std::list<Pending>::iterator;

    void start_agent();
    void drop_agent();
    void send_next();
    void make_way_for_a_report();
    void time_out(Place pending, Duration limit);
    void answer(Place pending, InspectionAnswer answer);

    EventLoop& loop_;
    Events events_;
    std::optional<Child> agent_;
    std::optional<Channel<InspectionAnswer, Inspection>> channel_;
    std::list<Pending> pending_;
    unsigned deaths_since_an_answer_ = 0;
    std::optional<std::string> why_lost_;
};

}  // namespace debugger_stop
