#pragma once

#include <list>

#include "stepd_helper/node_ranks.hpp"

namespace debugger_stop {

/// The node's part of --debugger-crash: decides which failures are the rank's, has the agent take their
/// stacks, and sends them to the starter.
class CrashReporter {
public:
    using Send = std::function<void(RankNews)>;

    CrashReporter(EventLoop& loop, Plan plan, NodeRanks& ranks, InspectionClient& inspector, Send send,
                  Callback on_change);

    /// The OOM kills that the first rank's cgroup has counted by now are not this launch's.
    void note_start(pid_t rank);

    /// Returns whether the thread is to be held, which keeps the other ranks from dying of its end too soon.
    bool handle_failure(const Watcher::Failure& failure);
    /// Lets the reported ranks die, or keeps them for a debugger.
    void release_reported(bool wants_more);
    /// The ranks that are held at a failure.
    RankSet failing_ranks() const;

    /// Shows those as crashed, for the sdebug that saves their report.
    void mark_held(std::vector<RankReport>& ranks) const;

    /// Reports the children that have crashed, without waiting any longer for their ranks to fail too.
    void report_children();
    /// Stops reporting, and lets the held ranks die.
    void disable();

private:
    /// Each has what those before it have.
    enum class Depth { stack, variables, names };

    /// A failure's stack, which the agent may still be working on.
    struct Examination {
        Depth depth = Depth::stack;
        int signal = 0;  ///< The original one.
        std::optional<Crash> crash;
        bool is_failure = true;  ///< An exception may turn out to be none.
        Address own_pc = 0;
        std::vector<Callback> when_done;

        void then(Callback callback) { crash ? callback() : when_done.push_back(std::move(callback)); }
    };
    using SharedExamination = std::shared_ptr<Examination>;

    struct HeldRank {
        Watcher::Failure failure;
        SharedExamination examination;

        CrashSite site() const;
    };

    struct CrashedChild {
        Rank rank = 0;
        pid_t pid = 0;
        pid_t parent = 0;
        std::string program;
        SharedExamination examination;
    };

    bool note_kill(const Watcher::Failure& failure);
    bool is_ranks_failure(const Watcher::Failure& failure) const;
    bool handle_rank_failure(const Watcher::Failure& failure);
    void report_rank(const HeldRank& held);
    void send_variables(const Watcher::Failure& failure, const Crash& crash);
    bool handle_child_failure(const Watcher::Failure& failure);
    SharedExamination examine(const Watcher::Failure& failure, Depth depth, Callback on_overdue = {});
    bool wants_report() const { return wants_reports_ && NodeRanks::Clock::now() >= quiet_until_; }
    void release_examined();

    const Plan plan_;
    NodeRanks& ranks_;
    InspectionClient& inspector_;
    Send send_;
    Callback on_change_;

    std::list<HeldRank> held_;
    /// For each rank that is a script, and each status as a shell gives it: the last command to end so.
    std::map<std::pair<Rank, int>, SharedExamination> failed_commands_;
    /// The processes that are ending of an exception. Their exit is no further failure.
    std::map<pid_t, SharedExamination> with_exception_;
    std::vector<CrashedChild> crashed_children_;      ///< Not reported yet.
    std::map<std::string, std::uint64_t> oom_kills_;  ///< By cgroup: those that are accounted for.
    Kill last_kill_;
    unsigned child_crashes_ = 0;
    bool wants_reports_ = true;
    bool is_enabled_ = true;
    NodeRanks::Clock::time_point quiet_until_;
    Timer timeout_;
    Timer children_due_;
    Timer crash_timeout_;
};

}  // namespace debugger_stop
