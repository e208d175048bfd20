#include "debugger_stop/base/rank_set.hpp"

#include <algorithm>
#include <span>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// Closes up "8 - 15", so that the spaces that remain are separators.
std::string without_spaces_round_dashes(std::string_view text) {
    std::string result;
    for (std::size_t dash = 0; (dash = text.find('-')) != std::string_view::npos;) {
        result.append(trim(text.substr(0, dash))).push_back('-');
        text.remove_prefix(dash + 1);
    }
    return result.append(trim(text));
}

RankSet::Range parse_range(std::string_view text) {
    const std::size_t dash = text.find('-');
    const auto first = parse_number<Rank>(text.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_number<Rank>(text.substr(dash + 1));
    if (!first || !last || *last > RankSet::max_rank) {
        throw Error("{} is not a rank or a range of ranks; write a list such as 0,3,8-15", in_quotes(text));
    }
    if (*first > *last) throw Error("the range {} runs backwards", in_quotes(text));
    return {*first, *last};
}

std::string format_ranges(std::span<const RankSet::Range> ranges) {
    std::string result;
    for (const auto [first, last] : ranges) {
        if (!result.empty()) result += ',';
        result += first == last ? fmt::format("{}", first) : fmt::format("{}-{}", first, last);
    }
    return result;
}

}  // namespace

RankSet::RankSet(std::vector<Range> ranges) {
    std::ranges::sort(ranges, [](Range a, Range b) { return a.first < b.first; });
    for (const Range range : ranges) insert(range);
}

RankSet RankSet::parse(std::string_view text) {
    if (split(lower_case(text), ", \t\r\n") == std::vector<std::string_view>{"all"}) return all();
    const std::string tight = without_spaces_round_dashes(text);
    std::vector<Range> ranges;
    for (const std::string_view item : split(tight, ", \t\r\n[]")) ranges.push_back(parse_range(item));
    if (ranges.empty()) throw Error("the list of ranks is empty; write one such as 0,3,8-15");
    return RankSet(std::move(ranges));
}

RankSet RankSet::first(std::size_t count) {
    return count == 0 ? RankSet() : RankSet({{0, static_cast<Rank>(count - 1)}});
}

void RankSet::insert(Range range) {
    if (ranges_.empty() || ranges_.back().last + 1 < range.first) return ranges_.push_back(range);
    if (Range& last = ranges_.back(); last.first <= range.first) {
        last.last = std::max(last.last, range.last);
        return;
    }
    const auto begin =
        std::ranges::partition_point(ranges_, [&](Range other) { return other.last + 1 < range.first; });
    auto end = begin;
    for (; end != ranges_.end() && end->first <= range.last + 1; ++end) {
        range = {std::min(range.first, end->first), std::max(range.last, end->last)};
    }
    ranges_.insert(ranges_.erase(begin, end), range);
}

void RankSet::insert(const RankSet& other) {
    if (empty() || other.empty() || back() < other.front()) {
        for (const Range range : other.ranges_) insert(range);
        return;
    }
    std::vector<Range> both;
    std::ranges::merge(ranges_, other.ranges_, std::back_inserter(both), {}, &Range::first, &Range::first);
    ranges_.clear();
    for (const Range range : both) insert(range);
}

RankSet RankSet::without(const RankSet& other) const {
    RankSet result;
    for (const auto [first, last] : ranges_) {
        Rank next = first;
        auto hole =
            std::ranges::partition_point(other.ranges_, [&](Range range) { return range.last < next; });
        for (; hole != other.ranges_.end() && hole->first <= last; ++hole) {
            if (hole->first > next) result.ranges_.push_back({next, hole->first - 1});
            next = hole->last + 1;
        }
        if (next <= last) result.ranges_.push_back({next, last});
    }
    return result;
}

bool RankSet::touches(Range wanted) const {
    const auto found =
        std::ranges::partition_point(ranges_, [&](Range range) { return range.last < wanted.first; });
    return found != ranges_.end() && found->first <= wanted.last;
}

bool RankSet::overlaps(const RankSet& other) const {
    return std::ranges::any_of(ranges_, [&](Range range) { return other.touches(range); });
}

std::size_t RankSet::size() const {
    std::size_t size = 0;
    for (const auto [first, last] : ranges_) size += std::size_t{last} - first + 1;
    return size;
}

std::vector<Rank> RankSet::to_vector() const {
    std::vector<Rank> ranks;
    for (const auto [first, last] : ranges_) {
        for (Rank rank = first; rank <= last; ++rank) ranks.push_back(rank);
    }
    return ranks;
}

std::string RankSet::to_string() const { return format_ranges(ranges_); }

std::string RankSet::abbreviated() const {
    constexpr std::size_t shown = 8;
    return ranges_.size() <= shown ? to_string() : format_ranges(std::span(ranges_).first(shown)) + ",...";
}

std::string RankSet::described() const {
    return (ranges_.size() == 1 && size() == 1 ? "rank " : "ranks ") + abbreviated();
}

}  // namespace debugger_stop
