#include "debugger_stop/base/packed_rank_set.hpp"

#include <algorithm>

namespace debugger_stop {

PackedRankSet PackedRankSet::of(const RankSet& ranks) {
    PackedRankSet packed;
    for (const auto [first, last] : ranks.ranges()) {
        const std::uint32_t length = last - first + 1;
        Run* run = packed.runs.empty() || packed.runs.back().length != length ? nullptr : &packed.runs.back();
        if (run != nullptr && run->count == 1) run->stride = first - run->first;
        if (run != nullptr && first == run->first + run->stride * run->count) {
            ++run->count;
        } else {
            packed.runs.push_back({first, length, length, 1});
        }
    }
    return packed;
}

bool PackedRankSet::is_valid() const {
    constexpr std::uint64_t most_ranks = 1 << 24;
    std::uint64_t size = 0;
    return std::ranges::all_of(runs, [&](const Run& run) {
        const std::uint64_t ranks = std::uint64_t{run.length} * run.count;
        return ranks > 0 && ranks <= most_ranks && (size += ranks) <= most_ranks &&
               run.first + std::uint64_t{run.stride} * (run.count - 1) + run.length - 1 <= RankSet::max_rank;
    });
}

RankSet PackedRankSet::unpack() const {
    std::vector<RankSet::Range> ranges;
    for (const Run& run : runs) {
        for (std::uint32_t i = 0; i < run.count; ++i)
            ranges.push_back({run.first + i * run.stride, run.first + i * run.stride + run.length - 1});
    }
    return RankSet(std::move(ranges));
}

}  // namespace debugger_stop
