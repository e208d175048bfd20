#pragma once

#include "debugger_stop/inspect/stack_namer.hpp"
#include "stepd_helper/node_ranks.hpp"

namespace debugger_stop {

/// The node's part of --debugger-crash and --debugger-hang: it takes the stacks, and the starter makes the
/// report.
class Sentry {
public:
    using Send = std::function<void(const HelperMessage&)>;

    Sentry(EventLoop& loop, const Plan& plan, NodeRanks& ranks, Send send, Callback on_change);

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

    /// Where a rank was last seen to be. One that polls between sleeps is now and then caught elsewhere, so
    /// it has moved only if it is away at two looks running.
    struct Place {
        std::optional<std::size_t> mark;
        bool was_away = false;

        bool has_moved(std::size_t now);
    };

    Evidence examine(const Watcher::Casualty& casualty);
    void report(Rank rank, const Evidence& evidence, bool can_be_kept);
    void look_for_progress();
    /// Calls `visit` for each thread of each process of a rank.
    void visit_threads(const RankReport& rank, const Pause& pause,
                       const std::function<void(Member, bool is_main, const ThreadStack&)>& visit);

    const Plan plan_;
    NodeRanks& ranks_;
    Send send_;
    Callback on_change_;
    BinaryCache binaries_;

    std::vector<Held> held_;
    std::map<std::pair<Rank, int>, Evidence> last_failed_child_;  ///< For each rank and exit status.
    bool wants_reports_ = true;
    bool is_on_duty_ = true;
    NodeRanks::Clock::time_point quiet_until_;
    Timer patience_;
    Timer crash_timeout_;

    StackMerger unused_frames_;
    StackNamer marker_{unused_frames_, {}};
    std::map<Rank, Place> places_;
    NodeRanks::Clock::time_point last_progress_ = NodeRanks::Clock::now();
    bool is_still_ = false;
    Timer look_;
};

}  // namespace debugger_stop
