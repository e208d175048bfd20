#include "sdebug/watch/step_watch.hpp"

#include <algorithm>

#include "debugger_stop/base/overloaded.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {

StepWatch::StepWatch(Connection& connection, const Settings& settings)
    : connection_(connection),
      launch_(connection.target().parts.front().resolver.launch),
      tracker_(
          connection.loop(), settings, connection.target().whole_step().ranks().back() + 1,
          [this](std::size_t helper, const RankOrder& order) { send(helper, LaunchOrder{order, launch_}); }),
      launches_(connection.loop(), settings, std::bind_front(&StepWatch::send, this)),
      sending_(connection.loop()),
      deadline_(connection.loop()) {
    tracker_.table().tag = connection.target().tag;
    tracker_.reports().yield_to_launch([this] { return launches_.has_living_ranks(); });
    connection.agents().set_debug_events({
        .on_message =
            [this](const AgentMessage& message) {
                if (const auto* data = std::get_if<WatchData>(&message)) receive(*data);
            },
        .on_gone = std::bind_front(&StepWatch::lose, this),
    });
}

Snapshot StepWatch::start(const Plan& plan) {
    const StartWatch question{plan, static_cast<std::uint32_t>(tracker_.table().entries.size())};
    Snapshot outcome =
        connection_.ask({}, question, [this](const Placement& placement, const Result& result) {
            const RankSet started = std::get<WatchStarted>(result).ranks.common(placement.ranks);
            if (started.empty()) return;
            helpers_[started.front()].hello = {.node = placement.node, .step = connection_.target().id};
            ranks_.insert(started);
        });
    for (const Rank rank : outcome.exited.to_vector())
        tracker_.table().entries.at(rank).state = ProcessState::exited;
    if (!ranks_.empty()) tracker_.expect_only(ranks_.size());
    return outcome;
}

StepWatch::Ending StepWatch::run(Callback on_ready) {
    on_ready_ = std::move(on_ready);
    check_readiness();
    flush();
    is_running_ = true;
    // srun passes nothing on while one of its nodes is missing, so no helper would get its orders.
    if (!connection_.agents().reaches_debuggees()) end_as(Ending::helpers_lost);
    if (ending_ != Ending::ranks_ended) end_as(ending_);  // Also for the helpers that have answered since.
    if (!helpers_.empty()) connection_.loop().run();
    is_running_ = false;
    deadline_.cancel();
    tracker_.flush();
    launches_.flush();
    return ending_;
}

void StepWatch::interrupt() { end_as(Ending::interrupted); }

void StepWatch::end_as(Ending ending) {
    ending_ = std::max(ending_, ending);

    for (const auto& [name, helper] : helpers_) dismiss(name);
    if (deadline_.is_set()) return;
    deadline_.after(std::chrono::seconds(ending == Ending::interrupted ? 10 : 1), [this] {
        while (!helpers_.empty()) leave(helpers_.begin()->first);
    });
}

void StepWatch::receive(const WatchData& data) {
    const Rank name = data.helpers.empty() ? RankSet::max_rank : data.helpers.front();
    const auto helper = helpers_.find(name);
    if (helper == helpers_.end()) return;
    if (data.bytes.empty()) {
        if (!helper->second.is_dismissed) end_as(Ending::helpers_lost);
        return leave(name);
    }
    helper->second.frames.feed(data.bytes);
    while (const auto payload = helper->second.frames.next()) handle(name, decode<HelperMessage>(*payload));
}

void StepWatch::handle(Rank helper, HelperMessage message) {
    const Hello& from = helpers_.at(helper).hello;
    std::visit(Overloaded{
                   [&](LaunchNews& news) {
                       if (const auto* report = std::get_if<Report>(&news.news);
                           report != nullptr && news.launch == launch_)
                           note_kept_ranks(*report);
                       news.launch == launch_ ? tracker_.handle(helper, from, std::move(news.news))
                                              : launches_.handle(helper, from, std::move(news));
                   },
                   [&](const Adopted&) {
                       helpers_.at(helper).is_ready = true;
                       check_readiness();
                   },
                   [&](const Finished&) { dismiss(helper); },
                   [](const auto&) {},
               },
               message);
}

void StepWatch::check_readiness() {
    if (on_ready_ && !helpers_.empty() &&
        std::ranges::all_of(std::views::values(helpers_), &Helper::is_ready))
        std::exchange(on_ready_, {})();
}

void StepWatch::note_kept_ranks(const Report& report) {
    for (const RankReport& rank : report.ranks)
        rank.crash ? void(kept_[rank.rank] = rank) : void(kept_.erase(rank.rank));
}

void StepWatch::lose(const std::vector<std::string>& nodes) {
    std::vector<Rank> lost;
    for (const auto& [name, helper] : helpers_) {
        if (std::ranges::contains(nodes, helper.hello.node)) lost.push_back(name);
    }
    if (!lost.empty()) end_as(Ending::helpers_lost);
    for (const Rank helper : lost) leave(helper);
}

void StepWatch::leave(Rank helper) {
    helpers_.erase(helper);
    tracker_.leave(helper, true);
    launches_.leave(helper, true);
    check_readiness();
    if (helpers_.empty() && is_running_) connection_.loop().stop();
}

void StepWatch::send(std::size_t helper, const StarterMessage& message) {
    const auto found = helpers_.find(static_cast<Rank>(helper));
    if (found != helpers_.end() && !found->second.is_dismissed)
        send_bytes(found->first, frame(encode(message)));
}

void StepWatch::dismiss(Rank helper) {
    if (!std::exchange(helpers_.at(helper).is_dismissed, true)) send_bytes(helper, "");
}

/// srun copies its input to every node, so an order for all helpers goes as one message.
void StepWatch::send_bytes(Rank helper, std::string bytes) {
    if (unsent_ && (unsent_->bytes != bytes || unsent_->helpers.contains(helper))) flush();
    if (!unsent_) unsent_ = {.bytes = std::move(bytes)};
    unsent_->helpers.insert(helper);
    if (!sending_.is_set()) sending_.after({}, [this] { flush(); });
}

void StepWatch::flush() {
    if (unsent_) connection_.agents().send_to_all(*std::exchange(unsent_, {}));
}

}  // namespace debugger_stop
