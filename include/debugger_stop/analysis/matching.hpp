#pragma once

#include <span>

#include "debugger_stop/model/operations.hpp"

namespace debugger_stop {

/// Which pending operations have their counterpart in another rank, and so need only time. For recorded ranks
/// reconcile() has found that.
class Matching {
public:
    /// They are in the order of their ranks.
    explicit Matching(std::span<const RankActivity> activities);

    /// Both are references into `activities`.
    bool is_under_way(const RankActivity& activity, const Operation& operation) const {
        return is_under_way_[number_of(activity, operation)];
    }

private:
    std::size_t number_of(const RankActivity& activity, const Operation& operation) const {
        return first_numbers_[&activity - activities_.data()] +
               (&operation - activity.queues.operations.data());
    }

    std::span<const RankActivity> activities_;
    std::vector<std::size_t> first_numbers_;
    std::vector<bool> is_under_way_;
};

}  // namespace debugger_stop
