#include "stepd_helper/node_launches.hpp"

#include <algorithm>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {

NodeLaunches::NodeLaunches(EventLoop& loop, std::vector<Process>&& tasks, int signal_on_failure,
                           InspectionClient& scanner, InspectionClient& inspector, Events events)
    : loop_(loop), scanner_(scanner), inspector_(inspector), events_(std::move(events)), clean_up_(loop) {
    parts_.try_emplace("", std::move(tasks), signal_on_failure);
}

void NodeLaunches::follow(const Plan& plan) {
    if (plan_) throw Error("there is a plan already");
    plan_ = plan;
    Part& tasks = parts_.at("");
    if (tasks.ranks.needs_watcher(plan)) watcher_.emplace(loop_, scanner_, plan, watcher_events());
    start("", tasks);
    for (const RankReport& task : tasks.ranks.rank_list().ranks) tasks.launch->crashes().note_start(task.pid);
}

Watcher::Events NodeLaunches::watcher_events() {
    const auto to_ranks = [this](auto handler) {
        return [this, handler](const RankKey& key, const auto&... arguments) {
            with_ranks(key.launch, [&](NodeRanks& ranks) { (ranks.*handler)(key.rank, arguments...); });
        };
    };
    Watcher::Events events{.on_launcher = to_ranks(&NodeRanks::handle_launcher),
                           .on_identified = to_ranks(&NodeRanks::handle_identified),
                           .on_ended = to_ranks(&NodeRanks::handle_watch_ended),
                           .on_free = to_ranks(&NodeRanks::handle_free),
                           .on_notice = to_ranks(&NodeRanks::handle_notice),
                           .on_refusal = to_ranks(&NodeRanks::handle_refusal),
                           .on_child_ended =
                               [this](pid_t child, WaitStatus status) {
                                   scanner_.child_ended(child, status);
                                   inspector_.child_ended(child, status);
                               },
                           .on_progress = events_.on_change};
    if (plan_->launchers != Launchers::are_ranks)
        events.on_launched = std::bind_front(&NodeLaunches::add_rank, this);
    if (!plan_->reports_crashes) return events;
    events.on_failure = [this](const Watcher::Failure& failure) {
        bool holds = false;
        with_launch(failure.key.launch,
                    [&](LocalLaunch& launch) { holds = launch.crashes().handle_failure(failure); });
        return holds;
    };
    return events;
}

void NodeLaunches::start(const std::string& launch, Part& part) {
    const auto send = [this, launch, size = part.size](RankNews news) {
        events_.send({std::move(news), launch, size});
    };
    const auto has_launched_ranks = [this] {
        return std::ranges::any_of(parts_, [](const auto& entry) {
            return !entry.second.ranks.has_launcher() && !entry.second.ranks.all_have_exited();
        });
    };
    part.launch.emplace(loop_, *plan_, part.ranks, watcher(), inspector_,
                        LocalLaunch::Events{send, events_.on_change, has_launched_ranks});
}

NodeLaunches::Part& NodeLaunches::part_for(const std::string& launch, std::uint32_t size) {
    const auto [entry, is_new] = parts_.try_emplace(launch, launch);
    entry->second.size = size;
    if (is_new) start(launch, entry->second);
    return entry->second;
}

std::optional<Watcher::Aim> NodeLaunches::add_rank(const RankClaim& claim, pid_t process) {
    Part& part = part_for(claim.launch, claim.size);
    part.launch->crashes().note_start(process);
    return part.ranks.add_launched(claim.rank, process, loop_, [this] { note_exit(); });
}

void NodeLaunches::adopt(const Adopt& running) {
    has_adopted_ = true;
    Part& part = part_for(running.launch, running.size);
    for (const RankReport& rank : running.ranks) {
        part.launch->crashes().note_start(rank.pid);
        part.ranks.adopt(rank.rank, rank.pid, loop_, [this] { note_exit(); });
    }
}

bool NodeLaunches::adopted_have_exited() const {
    return has_adopted_ && std::ranges::all_of(parts_, [](const auto& entry) {
               return entry.second.ranks.all_have_exited();
           });
}

void NodeLaunches::note_exit() {
    clean_up_.after(std::chrono::seconds(2), [this] { drop_ended_launches(); });
    events_.on_change();
}

/// A script may run thousands of launches.
void NodeLaunches::drop_ended_launches() {
    // An answer that is still to come may be for one of them.
    if (!inspector_.is_idle())
        return clean_up_.after(std::chrono::seconds(1), [this] { drop_ended_launches(); });
    std::erase_if(parts_, [this](const auto& entry) {
        const bool has_ended = !entry.first.empty() && entry.second.ranks.all_have_exited();
        if (has_ended) watcher_->forget(entry.first);
        return has_ended;
    });
}

void NodeLaunches::with_ranks(const std::string& launch, const std::function<void(NodeRanks&)>& use) {
    if (const auto found = parts_.find(launch); found != parts_.end()) use(found->second.ranks);
}

void NodeLaunches::with_launch(const std::string& launch, const std::function<void(LocalLaunch&)>& use) {
    if (const auto found = parts_.find(launch); found != parts_.end() && found->second.launch)
        use(*found->second.launch);
}

void NodeLaunches::with_each(const std::function<void(NodeRanks&, LocalLaunch&)>& use) {
    for (auto& [name, part] : parts_) {
        if (part.launch) use(part.ranks, *part.launch);
    }
}

RankList NodeLaunches::rank_list() const {
    const auto list_of = [](const Part& part) {
        return part.launch ? part.launch->rank_list() : part.ranks.rank_list();
    };
    RankList list = list_of(parts_.at(""));
    list.is_of_a_watch = has_adopted_;
    // A coordinator does not know the tasks' numbers.
    if (plan_->launchers == Launchers::are_all) list.ranks.clear();
    for (const auto& [name, part] : parts_) {
        if (!name.empty() && !part.ranks.all_have_exited())
            list.launches.push_back({name, part.size, list_of(part).ranks});
    }
    return list;
}

void NodeLaunches::end_reports(bool ends_searches) {
    plan_->reports_crashes = plan_->keeps_crashed = false;
    plan_->hang.reset();
    if (watcher_) watcher_->release_all(false);
    if (ends_searches) plan_->launched_to_stop = {};
    with_each([](NodeRanks&, LocalLaunch& launch) { launch.end_reports(); });
}

void NodeLaunches::update() {
    with_each([](NodeRanks&, LocalLaunch& launch) { launch.update(); });
}

}  // namespace debugger_stop
