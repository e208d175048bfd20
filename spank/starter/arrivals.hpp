#pragma once

#include <map>
#include <set>

#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/protocol/starter.hpp"
#include "spank/starter/settings.hpp"

namespace debugger_stop {

/// With --debugger-stop-at or --debugger-program, ranks arrive one by one, or never. This decides when there
/// is something to announce, and tells the user of those that never arrived.
class Arrivals {
public:
    using Announce = std::function<void(const RankSet& arrived)>;

    Arrivals(EventLoop& loop, const Settings& settings, Announce announce);

    void handle(const Report& report);
    void handle(const Notice& notice);
    /// After each report, once every node has been heard. Announces now, soon, or not yet.
    void consider();
    /// Prints the notices that are still waiting.
    void flush();

    /// The ranks that are still awaited, or have arrived since the last announcement.
    RankSet unannounced() const;
    bool any_was_watched() const { return any_was_watched_; }

private:
    void announce();
    std::string unknown_name_remark() const;

    const Settings& settings_;
    Announce announce_;
    std::set<std::string> told_once_;
    Timer quiet_;
    Timer reminder_;
    Timer notices_due_;
    std::set<Rank> awaited_;
    RankSet arrived_;
    RankSet never_arrived_;
    std::map<std::string, RankSet> notices_;
    bool any_was_watched_ = false;
    bool stop_was_found_ = false;
    bool reminder_was_set_ = false;
    bool has_news_ = false;
    bool has_announced_ = false;
};

}  // namespace debugger_stop
