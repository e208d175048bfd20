#include "sdebug/agent/profiler.hpp"

#include <algorithm>

namespace debugger_stop {

void Profiler::Tally::add(const Detail& detail) {
    ++samples;
    ++details[detail];
}

void Profiler::add(const ProgressMeter::Look& look, StackCollector& collector) {
    if (!look.obstacle.empty()) return void(obstacle_ = look.obstacle);
    changes_.push_back(look.change);
    const Position& position = look.lead.position;
    if (!position.call.empty()) return by_call_[position.call].add({position.call, "", position.place()});
    const std::string& function = position.python_place ? position.python_place->function
                                                        : collector.function_at(position.own_location);
    by_function_[function].add({look.lead.wait.text, look.lead.beyond, position.place()});
}

bool Profiler::has_moved() const {
    return std::ranges::any_of(changes_, [](Change change) { return change != Change::none; });
}

/// A loop that gets nowhere has shown most of its few states by the second half of the looks.
RankProfile::Motion Profiler::motion() const {
    if (changes_.size() < 2) return RankProfile::Motion::unknown;
    if (std::ranges::contains(changes_, Change::advance)) return RankProfile::Motion::advances;
    const auto later = std::span(changes_).subspan(changes_.size() / 2);
    const bool is_mostly_elsewhere = std::ranges::count(later, Change::none) * 4 < std::ssize(later);
    return is_mostly_elsewhere || std::ranges::count(later, Change::state) >= 2
               ? RankProfile::Motion::computes
               : RankProfile::Motion::none;
}

RankProfile::Pastime Profiler::commonest(const Tallies& tallies, Pool<Frame>& places) {
    if (tallies.empty()) return {};
    const Tally& tally =
        std::ranges::max_element(tallies, {}, [](const auto& entry) { return entry.second.samples; })->second;
    const auto& [what, beyond, place] =
        std::ranges::max_element(tally.details, {}, [](const auto& entry) { return entry.second; })->first;
    return {what, beyond, places.add(place), tally.samples};
}

RankProfile Profiler::result(Pool<Frame>& places) const {
    RankProfile profile{.motion = motion(),
                        .samples = static_cast<std::uint32_t>(changes_.size()),
                        .in_call = commonest(by_call_, places),
                        .outside_calls = commonest(by_function_, places)};
    for (const auto& [call, tally] : by_call_) profile.samples_in_call += tally.samples;
    if (profile.motion == RankProfile::Motion::unknown)
        profile.remark = obstacle_.empty() ? "there was time for only one look" : obstacle_;
    return profile;
}

}  // namespace debugger_stop
