#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace debugger_stop {

/// The number by which the user knows one of a step's processes. It runs on through all components of a
/// heterogeneous step, unlike Slurm's own number for it (slurm::Task).
using Rank = std::uint32_t;

/// A set of ranks, kept as ranges, so that its cost follows its written form and not its size.
class RankSet {
public:
    struct Range {
        Rank first = 0;
        Rank last = 0;
        bool operator==(const Range&) const = default;
    };

    /// MPI and MPIR number ranks with an int.
    static constexpr Rank max_rank = 0x7fffffff;

    RankSet() = default;
    /// From ranges in any order, which may overlap.
    explicit RankSet(std::vector<Range> ranges);

    /// Reads "0,3,8-15". Brackets, spaces, any order and repeats are fine.
    static RankSet parse(std::string_view text);
    /// The ranks 0 to count - 1.
    static RankSet first(std::size_t count);
    static RankSet only(Rank rank) { return RankSet({{rank, rank}}); }
    static RankSet all() { return RankSet({{0, max_rank}}); }

    /// The first two take constant time when ranks arrive in rising order.
    void insert(Rank rank) { insert(Range{rank, rank}); }
    void insert(Range range);
    void insert(const RankSet& other);

    RankSet without(const RankSet& other) const;
    RankSet common(const RankSet& other) const { return without(without(other)); }

    bool contains(Rank rank) const { return touches({rank, rank}); }
    bool overlaps(const RankSet& other) const;
    bool empty() const { return ranges_.empty(); }
    std::size_t size() const;
    Rank front() const { return ranges_.front().first; }
    Rank back() const { return ranges_.back().last; }
    const std::vector<Range>& ranges() const { return ranges_; }
    std::vector<Rank> to_vector() const;

    /// "0,3,8-15"
    std::string to_string() const;
    /// Like to_string, but short at any size: "0,2,4,..." beyond a few ranges.
    std::string abbreviated() const;
    /// "rank 3" or "ranks 0-7", abbreviated.
    std::string described() const;

    bool operator==(const RankSet&) const = default;

private:
    bool touches(Range wanted) const;

    std::vector<Range> ranges_;  // Sorted, with a gap between neighbours.
};

/// The union of many sets, in time that follows their total size. RankSet::insert takes the time of the whole
/// set for each part that does not come after it.
class RankUnion {
public:
    void add(Rank rank) { ranges_.push_back({rank, rank}); }
    void add(const RankSet& ranks) {
        ranges_.insert(ranges_.end(), ranks.ranges().begin(), ranks.ranges().end());
    }
    RankSet result() const { return RankSet(ranges_); }

private:
    std::vector<RankSet::Range> ranges_;
};

}  // namespace debugger_stop
