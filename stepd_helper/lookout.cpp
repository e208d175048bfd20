#include "stepd_helper/lookout.hpp"

#include <algorithm>

namespace debugger_stop {
namespace {

bool is_paused_by_sdebug(const RankReport& rank) {
    return std::ranges::any_of(family_of(rank.pid), [](pid_t process) {
        return runs_program(ProcessStatus::of(process).tracer, "sdebug-agent");
    });
}

}  // namespace

bool Lookout::Place::has_moved(std::size_t now) {
    const bool moved = std::exchange(was_away, mark.value_or(now) != now) && was_away;
    if (moved || !mark) mark = now;
    return moved;
}

Lookout::Lookout(EventLoop& loop, Duration limit, NodeRanks& ranks, std::function<void(bool)> on_change)
    : limit_(limit),
      ranks_(ranks),
      watcher_(*ranks.watcher()),
      on_change_(std::move(on_change)),
      next_look_(loop) {
    using namespace std::chrono_literals;
    next_look_.every(std::clamp<Duration>(limit / 5, 200ms, 30s), [this] { look(); });
}

void Lookout::look() {
    if (any_rank_may_be_moving()) last_progress_ = NodeRanks::Clock::now();
    const bool is_still = NodeRanks::Clock::now() - last_progress_ >= limit_;
    if (std::exchange(is_still_, is_still) != is_still) on_change_(is_still);
}

bool Lookout::any_rank_may_be_moving() try {
    if (watcher_.holds_a_casualty()) return true;

    bool any_has_moved = false;
    for (const RankReport& rank : ranks_.roll()) {
        if (rank.state == RankState::exited) continue;
        const auto mark = mark_of(rank);
        if (mark) any_has_moved |= places_[rank.rank].has_moved(*mark);
        // A look of sdebug's, such as the one that follows a hang report, is no progress.
        if (!mark && !is_paused_by_sdebug(rank)) return true;
    }
    return any_has_moved;
} catch (const std::exception&) {
    return true;
}

std::optional<std::size_t> Lookout::mark_of(const RankReport& rank) {
    const auto can_be_judged = [this](pid_t pid) {
        const Process process(pid);
        return watcher_.runs_freely(pid) && (process.why_unreadable().empty() || process.has_exited());
    };
    if (!std::ranges::all_of(family_of(rank.pid), can_be_judged)) return std::nullopt;

    std::optional<std::size_t> mark;
    capture_rank(rank.rank, rank.pid, watcher_.binaries(), std::bind_front(&Lookout::pause_gently, this),
                 [&](Member, bool is_main, const ThreadStack& stack) {
                     mark = mark.value_or(0) * 31 + marker_.progress_mark(stack, is_main);
                 });
    return mark;
}

/// A pause restarts some calls with their full timeout, which look after look could keep from ever expiring.
std::string Lookout::pause_gently(pid_t thread, const Look& look) const {
    const bool is_waiting = fails_after_a_stop(system_call_of(thread).value_or(-1));
    return is_waiting ? "it is left to wait" : watcher_.pause(thread, look);
}

}  // namespace debugger_stop
