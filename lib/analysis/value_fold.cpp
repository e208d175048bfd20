#include "debugger_stop/analysis/value_fold.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

using Groups = std::vector<const ValueGroup*>;

struct NumberGroup {
    long double number = 0;
    const ValueGroup* group = nullptr;
};

std::optional<long double> finite_number_in(const ValueText& value) {
    if (value.kind != ValueText::Kind::number) return std::nullopt;
    if (const auto whole = parse_number<std::int64_t>(value.text)) return *whole;
    if (const auto whole = parse_number<std::uint64_t>(value.text)) return *whole;
    double real = 0;
    const auto [end, error] = std::from_chars(value.text.data(), value.text.data() + value.text.size(), real);
    return error == std::errc{} && std::isfinite(real) ? std::optional<long double>(real) : std::nullopt;
}

bool has_nan(const ValueText& value) {
    return value.kind == ValueText::Kind::has_nan ||
           (value.kind == ValueText::Kind::number && value.text == "nan");
}

FoldedValue row_of(const ValueGroup& group, bool is_odd = false) {
    const ValueText& value = group.value;
    return {group.ranks, value.kind == ValueText::Kind::unavailable ? "<" + value.text + ">" : value.text,
            is_odd || has_nan(value)};
}

/// The groups lie in the order of their ranks, in which a union is quickest.
RankSet ranks_of(Groups groups) {
    std::ranges::sort(groups);
    RankUnion all;
    for (const ValueGroup* group : groups) all.add(group->ranks);
    return all.result();
}

void append_range_row(std::vector<FoldedValue>& rows, std::span<const NumberGroup> sorted, bool is_odd) {
    if (sorted.size() <= 1)
        return rows.append_range(
            sorted | std::views::transform([&](NumberGroup one) { return row_of(*one.group, is_odd); }));
    rows.push_back(
        {ranks_of(sorted | std::views::transform(&NumberGroup::group) | std::ranges::to<Groups>()),
         fmt::format("{} to {}", sorted.front().group->value.text, sorted.back().group->value.text), is_odd});
}

/// The number that this share of the ranks is at or below.
long double quantile(std::span<const NumberGroup> sorted, std::size_t rank_count, double share) {
    std::size_t seen = 0;
    for (const auto& [number, group] : sorted) {
        seen += group->ranks.size();
        if (static_cast<double>(seen) > share * static_cast<double>(rank_count - 1)) return number;
    }
    return sorted.back().number;
}

/// An outlier is further from the middle half of the ranks than five times the width of that.
void append_numbers(std::vector<FoldedValue>& rows, std::vector<NumberGroup> numbers) {
    constexpr std::size_t most_named = 2;
    std::size_t rank_count = 0;
    for (const NumberGroup& one : numbers) rank_count += one.group->ranks.size();
    std::ranges::sort(numbers, {}, &NumberGroup::number);
    const long double lower = quantile(numbers, rank_count, 0.25);
    const long double upper = quantile(numbers, rank_count, 0.75);
    const auto first =
        std::ranges::lower_bound(numbers, lower - 5 * (upper - lower), {}, &NumberGroup::number);
    const auto end = std::ranges::upper_bound(numbers, upper + 5 * (upper - lower), {}, &NumberGroup::number);
    append_range_row(rows, {first, end}, false);

    const std::span<const NumberGroup> low(numbers.begin(), first);
    const std::span<const NumberGroup> high(end, numbers.end());
    const std::size_t low_named = std::min(low.size(), most_named);
    const std::size_t high_named = std::min(high.size(), most_named);
    for (const NumberGroup& one : low.first(low_named)) rows.push_back(row_of(*one.group, true));
    append_range_row(rows, low.subspan(low_named), true);
    append_range_row(rows, high.first(high.size() - high_named), true);
    for (const NumberGroup& one : high.last(high_named)) rows.push_back(row_of(*one.group, true));
}

void append_commonest(std::vector<FoldedValue>& rows, Groups groups, std::size_t most) {
    const auto is_commoner = [](const ValueGroup* one, const ValueGroup* other) {
        return std::pair(other->ranks.size(), one) < std::pair(one->ranks.size(), other);
    };
    std::ranges::partial_sort(
        groups, std::ranges::next(groups.begin(), static_cast<std::ptrdiff_t>(most), groups.end()),
        is_commoner);
    // Of many, only those are listed that are commoner than the rest.
    std::size_t listed = groups.size() <= most ? groups.size() : most / 2;
    while (listed > 0 && listed < groups.size() &&
           groups[listed - 1]->ranks.size() == groups[listed]->ranks.size())
        --listed;
    const auto rest = groups.begin() + static_cast<std::ptrdiff_t>(listed);
    for (const ValueGroup* group : std::span(groups.begin(), rest)) rows.push_back(row_of(*group));
    if (rest == groups.end()) return;
    const FoldedValue example = row_of(**std::min_element(rest, groups.end()));
    rows.push_back({ranks_of({rest, groups.end()}),
                    fmt::format("{} {} values, such as {}", groups.size() - listed,
                                listed > 0 ? "other" : "different", example.text),
                    example.is_odd});
}

}  // namespace

std::vector<FoldedValue> fold_values(std::span<const ValueGroup> groups, std::size_t most_listed) {
    std::vector<NumberGroup> numbers;
    Groups ordinary;
    Groups with_nan;
    Groups special;
    for (const ValueGroup& group : groups) {
        const ValueText::Kind kind = group.value.kind;
        if (const auto number = groups.size() > most_listed ? finite_number_in(group.value) : std::nullopt) {
            numbers.push_back({*number, &group});
        } else if (groups.size() <= most_listed || kind == ValueText::Kind::other) {
            ordinary.push_back(&group);
        } else {
            (kind == ValueText::Kind::has_nan ? with_nan : special).push_back(&group);
        }
    }

    std::vector<FoldedValue> rows;
    if (!numbers.empty()) append_numbers(rows, std::move(numbers));
    append_commonest(rows, std::move(ordinary), most_listed);
    append_commonest(rows, std::move(with_nan), most_listed);
    append_commonest(rows, std::move(special), std::max<std::size_t>(most_listed, 4));
    return rows;
}

}  // namespace debugger_stop
