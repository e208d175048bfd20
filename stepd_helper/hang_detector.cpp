#include "stepd_helper/hang_detector.hpp"

#include <algorithm>

namespace debugger_stop {

using namespace std::chrono_literals;

HangDetector::HangDetector(EventLoop& loop, Duration limit, NodeRanks& ranks, InspectionClient& inspector,
                           Events events)
    : limit_(limit), ranks_(ranks), inspector_(inspector), events_(std::move(events)), next_look_(loop) {
    look_later();
}

void HangDetector::look_later() {
    next_look_.after(time_between_looks(limit_), [this] {
        if (events_.is_excused() || ranks_.all_have_exited()) return handle(MeasuredProgress{});
        inspector_.ask(MeasureProgress{ranks_.rank_list()}, 20s,
                       [this](const InspectionAnswer& answer) { handle(answer); });
    });
}

void HangDetector::handle(const InspectionAnswer& answer) {
    if (is_stopped_) return;
    bool may_be_moving = true;
    if (const auto* look = std::get_if<MeasuredProgress>(&answer)) {
        may_be_moving = look->any_may_have_moved || events_.is_excused();
    } else if (!inspector_.is_lost()) {
        ranks_.tell_of_all("a hang may go unreported, because " + std::get<InspectionFailure>(answer).reason);
    }

    if (may_be_moving) last_progress_ = NodeRanks::Clock::now();
    const bool is_hung = NodeRanks::Clock::now() - last_progress_ >= limit_;
    if (std::exchange(is_hung_, is_hung) != is_hung) events_.on_change(is_hung);
    look_later();
}

}  // namespace debugger_stop
