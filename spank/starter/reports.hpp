#pragma once

#include <map>
#include <set>

#include "debugger_stop/formats/reports.hpp"
#include "debugger_stop/model/process_table.hpp"
#include "debugger_stop/model/snapshot.hpp"
#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "spank/starter/hang_action.hpp"
#include "spank/starter/report_saver.hpp"
#include "spank/starter/sdebug_command.hpp"
#include "spank/starter/settings.hpp"
#include "spank/starter/why_answer.hpp"

namespace debugger_stop {

/// The starter's part of --debugger-crash and --debugger-hang: decides when a report is due, gathers it and
/// prints it.
class Reports {
public:
    using HelperId = std::size_t;
    using Broadcast = std::function<void(const RankOrder&)>;

    using Send = std::function<void(HelperId, const RankOrder&)>;

    Reports(EventLoop& loop, const Settings& settings, const ProcessTable& table, Broadcast broadcast,
            Send send);

    void join(HelperId helper) { present_.insert(helper); }
    void leave(HelperId helper);
    /// The step runs.
    void start();

    /// While a launcher has ranks, their launch has the report before the time limit.
    void yield_to_launch(std::function<bool()> has_ranks_beneath) {
        has_ranks_beneath_ = std::move(has_ranks_beneath);
    }

    void handle(HelperId helper, Crash crash);
    void handle(HelperId helper, ChildCrash crash);
    void handle(HelperId helper, const NodeStacks& stacks);
    void handle(HelperId helper, const CodeNames& names);
    void handle(HelperId helper, HangState state);

    /// Prints what has been gathered, however little.
    void flush();

private:
    /// What is gathered for the next report: first all stacks, and then the names of their frames.
    struct Gathering {
        StackMerger stacks;
        Activities activities;
        Missing missing;
        MemoryRange memory;
        std::set<HelperId> awaited;
        bool is_naming = false;
    };

    /// A report of a hang or before the time limit: first sdebug says why, and then the stacks are gathered.
    struct Standstill {
        bool is_hung = false;
        std::optional<std::time_t> time_limit;
        std::optional<WhyAnswer> why;  ///< Set once it has come, or taken too long.
    };

    struct SavedHang {
        std::string summary;
        bool is_saved = false;
    };

    void print_due_reports();
    void print_crashes(Snapshot snapshot);
    void print_standstill(const Standstill& standstill, Snapshot snapshot);
    bool drop_cancellation();
    void drop_plain_kills();
    void print_child_crashes();
    void ask_why();
    void handle(WhyAnswer why);
    Lines opening_of(const Standstill& standstill) const;
    void gather();
    void ask_for_names();
    void name_frames();
    Snapshot blank_snapshot() const;
    void check_for_hang();
    void check_time_limit();

    const Settings& settings_;
    const ProcessTable& table_;
    Broadcast broadcast_;
    Send send_;
    std::function<bool()> has_ranks_beneath_ = [] { return false; };
    std::set<HelperId> present_;

    std::optional<Gathering> gathering_;
    Naming naming_;
    Timer gathering_deadline_;

    std::vector<Crash> crashes_;
    std::set<HelperId> with_killed_rank_;
    std::map<Rank, std::size_t> crash_places_;
    Timer crash_settling_;
    unsigned crash_reports_ = 0;
    std::chrono::steady_clock::time_point quiet_until_;

    std::vector<ChildCrash> child_crashes_;
    Timer child_settling_;
    unsigned child_reports_ = 0;

    std::optional<Standstill> due_;
    std::set<HelperId> hung_;
    bool hang_was_reported_ = false;
    unsigned false_alarms_ = 0;
    Timer hang_recheck_;
    std::chrono::steady_clock::time_point own_pauses_until_;
    std::optional<SavedHang> saved_hang_;  ///< Until the ranks move by themselves.
    std::time_t started_ = 0;
    std::time_t reported_limit_ = 0;
    Timer limit_check_;
    SdebugCommand why_;
    Timer why_deadline_;

    ReportSaver saver_;
    HangAction hang_action_;
};

}  // namespace debugger_stop
