#include "spank/starter/arrivals.hpp"

#include <utility>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "spank/starter/host.hpp"

namespace debugger_stop {

using namespace std::chrono_literals;

Arrivals::Arrivals(EventLoop& loop, const Settings& settings, Announce announce)
    : settings_(settings),
      announce_(std::move(announce)),
      quiet_(loop),
      reminder_(loop),
      notices_due_(loop) {}

void Arrivals::handle(const Report& report) {
    stop_was_found_ |= report.stop_was_found;
    for (const RankReport& news : report.ranks) {
        if (news.is_launcher) {
            awaited_.erase(news.rank);
        } else if (news.is_awaited && news.state != ProcessState::exited) {
            awaited_.insert(news.rank);
            any_was_watched_ = true;
        } else if (news.is_awaited) {
            awaited_.erase(news.rank);
            never_arrived_.insert(news.rank);
            any_was_watched_ = true;
        } else if (awaited_.erase(news.rank) > 0 && !news.was_given_up) {
            arrived_.insert(news.rank);
            has_news_ |= news.state != ProcessState::running || has_announced_;
        } else {  // Such as a rank that could not be watched, and waits at exec.
            has_news_ |= news.state == ProcessState::stopped && !news.was_given_up && !has_announced_;
        }
    }
}

void Arrivals::handle(const Notice& notice) {
    notices_[notice.text].insert(notice.rank);
    if (!notices_due_.is_set())
        notices_due_.after(500ms, [this] { flush(); });  // By then the other nodes have said it too.
}

void Arrivals::consider() {
    if (awaited_.empty()) {
        if (!never_arrived_.empty()) flush();
        if (!has_announced_ || !arrived_.empty()) announce();
    } else if (std::exchange(has_news_, false)) {
        reminder_.cancel();
        quiet_.after(2s, [this] { announce(); });
    } else if (!has_announced_ && !quiet_.is_set() && !std::exchange(reminder_was_set_, true)) {
        reminder_.after(4s, [this] {
            host::say(fmt::format("still waiting for a rank to reach {}{}", settings_.place(),
                                  unknown_name_remark()));
        });
    }
}

RankSet Arrivals::unannounced() const {
    RankSet ranks;
    for (const Rank rank : awaited_) ranks.insert(rank);
    ranks.insert(arrived_);
    return ranks;
}

void Arrivals::announce() {
    quiet_.cancel();
    reminder_.cancel();
    has_announced_ = true;
    announce_(std::exchange(arrived_, {}));
}

void Arrivals::flush() {
    for (const auto& [text, ranks] : std::exchange(notices_, {})) {
        if (!text.starts_with(unrecorded_notice) || told_once_.insert(text).second)
            host::report({fmt::format("{}: {}", ranks.described(), text)});
    }
    if (never_arrived_.empty()) return;
    host::complain(fmt::format("{} ended without reaching {}{}",
                               std::exchange(never_arrived_, {}).described(), settings_.place(),
                               unknown_name_remark()));
}

std::string Arrivals::unknown_name_remark() const {
    if (settings_.stop_at.empty()) return "";
    if (settings_.stop_at.is_line())
        return stop_was_found_ ? " (the line has code)"
                               : " (no code of that line has been found in the program or its libraries; was "
                                 "it compiled with -g?)";
    return stop_was_found_ ? " (the function exists)"
                           : " (no function of that name has been found in the program or its libraries)";
}

}  // namespace debugger_stop
