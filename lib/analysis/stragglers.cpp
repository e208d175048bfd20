#include "debugger_stop/analysis/stragglers.hpp"

#include <algorithm>
#include <cmath>

namespace debugger_stop {

RankSet find_stragglers(const Profiles& profiles) {
    const auto share_in_calls = [](const RankProfile& profile) {
        return static_cast<double>(profile.samples_in_call) / profile.samples;
    };
    std::vector<double> shares;
    for (const RankProfile& profile : profiles.ranks) {
        if (profile.samples > 0) shares.push_back(share_in_calls(profile));
    }
    if (shares.empty()) return {};
    const auto middle = shares.begin() + std::ssize(shares) / 2;
    std::nth_element(shares.begin(), middle, shares.end());
    const double median = *middle;

    // In standard deviations. Among more ranks, chance alone puts some further out.
    const double threshold = std::sqrt(2 * std::log(static_cast<double>(shares.size())) + 8);
    RankSet stragglers;
    for (const RankProfile& profile : profiles.ranks) {
        if (profile.samples == 0) continue;
        const double share = share_in_calls(profile);
        const double pooled = (share + median) / 2;
        const double deviation = std::sqrt(2 * pooled * (1 - pooled) / profile.samples);
        if (median - share >= std::max(0.25, threshold * deviation)) stragglers.insert(profile.rank);
    }
    return stragglers;
}

}  // namespace debugger_stop
