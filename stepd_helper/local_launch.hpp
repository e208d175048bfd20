#pragma once

#include <optional>

#include "stepd_helper/crash_reporter.hpp"
#include "stepd_helper/hang_detector.hpp"
#include "stepd_helper/inspection_client.hpp"
#include "stepd_helper/node_ranks.hpp"

namespace debugger_stop {

/// This node's part of one launch, or of the step's own tasks: it obeys the orders for those ranks, keeps
/// their timeout, and sends their news.
class LocalLaunch {
public:
    struct Events {
        std::function<void(RankNews)> send;
        /// update() is due.
        Callback on_change;
        /// Whether launchers on this node have living ranks.
        std::function<bool()> has_launched_ranks;
    };

    /// Carries the plan out. `ranks` must outlive this.
    LocalLaunch(EventLoop& loop, const Plan& plan, NodeRanks& ranks, Watcher* watcher,
                InspectionClient& inspector, Events events);
    LocalLaunch(const LocalLaunch&) = delete;

    CrashReporter& crashes() { return crashes_; }

    void obey(const RankOrder& order);

    /// For sdebug's agents.
    RankList rank_list() const;

    void task_ended(pid_t task, int fatal_signal);
    void look_for_outside_continue(bool slurm_has_sent_sigcont);
    void end_reports();

    /// Continues the ranks for which that is pending, and sends what has changed.
    void update();

private:
    void send_stacks();
    void end_ranks();
    void send_names(const SendNames& request);
    void start_timeout();
    void time_out();
    void check_recorder_after(Duration pause);

    NodeRanks& ranks_;
    InspectionClient& inspector_;
    Events events_;
    CrashReporter crashes_;
    std::optional<HangDetector> hangs_;
    std::optional<NodeRanks::Clock::time_point> published_at_;
    std::optional<Duration> time_allowed_;
    bool stop_was_found_ = false;
    Timer timeout_;
    Timer debugger_poll_;
    Timer recorder_check_;
    Timer kill_timer_;
};

}  // namespace debugger_stop
