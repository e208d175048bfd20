#pragma once

#include <map>
#include <memory>

#include "spank/starter/arrivals.hpp"
#include "spank/starter/module.hpp"
#include "spank/starter/reports.hpp"
#include "spank/starter/sdebug_command.hpp"

namespace debugger_stop {

/// Does for the ranks of one launch what the Starter does for a step's tasks: keeps their table, announces
/// their stop, and has them reported on. Nobody knows beforehand where they will be, so the table fills as
/// helpers tell of them.
class LaunchTracker {
public:
    using HelperId = Reports::HelperId;

    LaunchTracker(EventLoop& loop, const Settings& settings, std::uint32_t size, Reports::Send send);
    LaunchTracker(const LaunchTracker&) = delete;

    /// Throws if it does not fit the launch.
    void handle(HelperId helper, const Hello& from, RankNews news);

    /// The helper has gone. Unless it had finished, it may have left ranks stopped.
    void leave(HelperId helper, bool has_finished);

    /// Helpers will tell of only so many of the ranks.
    void expect_only(std::size_t count);

    Reports& reports() { return reports_; }

    /// Prints what is still waiting.
    void flush();

    bool has_living_ranks() const { return !living_.empty(); }
    ProcessTable& table() { return table_; }

private:
    void record(HelperId helper, const Hello& from, const Report& report);
    void announce(const RankSet& arrived);
    void tell_modules(const std::function<void(Module&)>& event);
    void tell_of_unfound_ranks();
    void rescue();
    void broadcast(const RankOrder& order);

    const Settings& settings_;
    Reports::Send send_;
    ProcessTable table_;
    Arrivals arrivals_;
    Reports reports_;
    std::vector<std::unique_ptr<Module>> modules_;
    std::map<HelperId, std::set<Rank>> living_;
    std::size_t found_ = 0;
    std::size_t expected_;
    std::vector<Rank> orphaned_;  ///< Their helper has died.
    bool waits_for_ranks_ = true;
    bool is_published_ = false;
    bool has_timed_out_ = false;
    Timer no_new_rank_;
    Timer rescue_;
    SdebugCommand sdebug_;
};

}  // namespace debugger_stop
