#include "spank/starter/launch_tracker.hpp"

#include <unistd.h>

#include <algorithm>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {

using namespace std::chrono_literals;

LaunchTracker::LaunchTracker(EventLoop& loop, const Settings& settings, std::uint32_t size,
                             Reports::Send send)
    : settings_(settings),
      send_(std::move(send)),
      arrivals_(loop, settings, std::bind_front(&LaunchTracker::announce, this)),
      reports_(loop, settings, table_, std::bind_front(&LaunchTracker::broadcast, this), send_),
      expected_(size),
      no_new_rank_(loop),
      rescue_(loop),
      sdebug_(loop) {
    table_.starter_host = host_name();
    table_.starter_pid = getpid();
    table_.entries.assign(size, {table_.intern(""), table_.intern("")});
    modules_.push_back(make_file_module(loop));
    modules_.push_back(make_terminal_module(false));
    tell_modules([&](Module& module) { module.init(settings); });
}

void LaunchTracker::handle(HelperId helper, const Hello& from, RankNews news) {
    std::visit(Overloaded{
                   [&](const Report& report) { record(helper, from, report); },
                   [](const ContinuedFromOutside&) {},
                   [&](const TimedOut&) {
                       if (!std::exchange(has_timed_out_, true)) host::say(settings_.timeout_message());
                   },
                   [&](const Notice& notice) { arrivals_.handle(notice); },
                   [&](const auto& for_reports) { reports_.handle(helper, for_reports); },
               },
               news);
}

void LaunchTracker::record(HelperId helper, const Hello& from, const Report& report) {
    // A launch goes by the step of its daemons, if it has one.
    if (found_ == 0 || (!table_.step.is_numbered() && from.step.is_numbered())) table_.step = from.step;
    if (!living_.contains(helper)) {
        reports_.join(helper);
        if (is_published_) send_(helper, Published{settings_.timeout});
    }
    std::set<Rank>& living = living_[helper];
    const std::string* node = table_.intern(from.node);
    Report taken{.stop_was_found = report.stop_was_found};
    for (RankReport news : report.ranks) {
        if (news.rank >= table_.entries.size())
            throw Error("it reported rank {}, which is not there", news.rank);
        ProcessTable::Entry& entry = table_.entries[news.rank];
        const bool has_exited = news.state == ProcessState::exited;
        const bool is_new = has_exited ? living.erase(news.rank) == 0 : living.insert(news.rank).second;
        if (!entry.node->empty() && entry.node != node && entry.state != ProcessState::exited) {
            if (is_new)
                arrivals_.handle(
                    Notice{news.rank, fmt::format("a process on {} claims this number too", *node)});
            continue;
        }
        found_ += entry.node->empty() ? 1 : 0;
        entry = {node, table_.intern(news.executable), news.pid, news.state, news.is_awaited && !has_exited};
        // It was awaited, if only for a moment.
        if (is_new && !news.is_awaited) taken.ranks.push_back({.rank = news.rank, .is_awaited = true});
        if (is_new && waits_for_ranks_)
            no_new_rank_.after(launch_timeout, [this] { tell_of_unfound_ranks(); });
        taken.ranks.push_back(std::move(news));
    }
    arrivals_.handle(taken);
    if (living.empty()) leave(helper, true);
    if (is_published_) tell_modules([&](Module& module) { module.changed(table_, {}); });
    expect_only(expected_);
}

void LaunchTracker::expect_only(std::size_t count) {
    expected_ = count;
    waits_for_ranks_ &= found_ < expected_;
    if (!waits_for_ranks_) arrivals_.consider();
}

void LaunchTracker::tell_of_unfound_ranks() {
    if (!std::exchange(waits_for_ranks_, false)) return;
    RankSet unfound;
    for (Rank rank = 0; rank < table_.entries.size(); ++rank) {
        if (table_.entries[rank].node->empty()) unfound.insert(rank);
    }
    host::complain(fmt::format("{} of step {} cannot be found, and may be running unwatched",
                               unfound.described(), table_.name()));
    arrivals_.consider();
}

void LaunchTracker::announce(const RankSet& arrived) {
    if (std::exchange(is_published_, true))
        return tell_modules([&](Module& module) { module.changed(table_, arrived); });
    if (const auto problem = settings_.check_ranks(table_.entries.size())) host::complain(*problem);
    tell_modules([&](Module& module) { module.after_spawn(table_); });
    reports_.start();
    broadcast(Published{settings_.timeout});
}

/// The ranks have started, so nothing is worth ending them for.
void LaunchTracker::tell_modules(const std::function<void(Module&)>& event) {
    std::erase_if(modules_, [&](const std::unique_ptr<Module>& module) {
        try {
            event(*module);
            return false;
        } catch (const std::exception& error) {
            host::complain(error.what());
            return true;
        }
    });
}

void LaunchTracker::broadcast(const RankOrder& order) {
    for (const auto& [helper, ranks] : living_) send_(helper, order);
}

void LaunchTracker::leave(HelperId helper, bool has_finished) {
    const auto gone = living_.extract(helper);
    if (!gone) return;
    reports_.leave(helper);
    for (const Rank rank : gone.mapped()) {
        has_finished ? void(table_.entries[rank].state = ProcessState::exited) : orphaned_.push_back(rank);
    }
    // When a job is cancelled its helpers die with it, and so do we before this takes effect.
    if (!orphaned_.empty()) rescue_.after(1s, [this] { rescue(); });
}

void LaunchTracker::rescue() {
    RankUnion all;
    for (const Rank rank : std::exchange(orphaned_, {})) all.add(rank);
    const RankSet ranks = all.result();
    host::complain(fmt::format("the helper on {} died, so {} of step {} may be running unwatched",
                               slurm::fold_hosts(table_.nodes_of(ranks)), ranks.described(), table_.name()));
    if (!ranks.without(table_.ranks_in(ProcessState::running)).empty())
        sdebug_.start({"continue", table_.name()});
}

void LaunchTracker::flush() {
    arrivals_.flush();
    reports_.flush();
}

}  // namespace debugger_stop
