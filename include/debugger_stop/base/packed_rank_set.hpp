#pragma once

#include <compare>
#include <vector>

#include "debugger_stop/base/fields.hpp"
#include "debugger_stop/base/rank_set.hpp"

namespace debugger_stop {

/// A RankSet in which ranges that repeat at a fixed distance take the room of one. So the even ranks of any
/// job are four numbers.
struct PackedRankSet {
    struct Run {
        Rank first = 0;
        std::uint32_t length = 0;  ///< Of each range.
        std::uint32_t stride = 0;
        std::uint32_t count = 0;
        WIRE_FIELDS(first, length, stride, count)
        auto operator<=>(const Run&) const = default;
    };

    std::vector<Run> runs;
    WIRE_FIELDS(runs)
    auto operator<=>(const PackedRankSet&) const = default;

    static PackedRankSet of(const RankSet& ranks);
    /// False if it came from a damaged message, and does not describe at most a few million ranks.
    bool is_valid() const;
    RankSet unpack() const;
};

}  // namespace debugger_stop
