#pragma once

#include "stepd_helper/node_ranks.hpp"

namespace debugger_stop {

/// The node's part of the reports of crashes and hangs: it takes the stacks, and the starter prints them.
class Sentry {
public:
    using Send = std::function<void(const HelperMessage&)>;

    Sentry(EventLoop& loop, Plan plan, NodeRanks& ranks, Send send, Callback on_change);

    /// Returns whether the thread is to be held, which keeps the other ranks from dying of its end too soon.
    bool hear_of(const Watcher::Casualty& casualty);
    /// Lets the held threads meet their end, or keeps them for a debugger.
    void release_casualties(bool wants_more);
    /// Nobody is left to report to.
    void stand_down();

    void send_snapshot();

private:
    struct Evidence {
        ThreadStack stack;
        std::string cause;
        std::optional<Address> address;
    };

    struct Held {
        Rank rank = 0;
        CrashSite site;
        bool can_be_kept = false;
    };

    Evidence examine(const Watcher::Casualty& casualty);
    void report(Rank rank, const Evidence& evidence, bool can_be_kept);

    const Plan plan_;
    NodeRanks& ranks_;
    Send send_;
    Callback on_change_;

    std::vector<Held> held_;
    std::map<std::pair<Rank, int>, Evidence> last_failed_child_;  ///< For each rank and exit status.
    bool wants_reports_ = true;
    bool is_on_duty_ = true;
    NodeRanks::Clock::time_point quiet_until_;
    Timer patience_;
    Timer crash_timeout_;
};

}  // namespace debugger_stop
