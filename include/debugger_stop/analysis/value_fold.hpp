#pragma once

#include <span>

#include "debugger_stop/model/values.hpp"

namespace debugger_stop {

struct FoldedValue {
    RankSet ranks;
    std::string text;  ///< A value, "0.5 to 31.5", or "12 other values, such as ...".
    bool is_odd = false;
};

/// A few rows for any number of distinct values, the commonest first. Up to `most_listed` are given as they
/// are. More numbers become a range, apart from NaN, infinities and outliers.
std::vector<FoldedValue> fold_values(std::span<const ValueGroup> groups, std::size_t most_listed);

}  // namespace debugger_stop
