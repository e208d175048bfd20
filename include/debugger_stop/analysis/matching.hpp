#pragma once

#include <span>

#include "debugger_stop/model/operations.hpp"

namespace debugger_stop {

/// Which pending operations have their counterpart in another rank, and so need only time.
class Matching {
public:
    /// The looks are in the order of their ranks.
    explicit Matching(std::span<const RankActivity> looks);

    /// Both are references into the looks.
    bool is_under_way(const RankActivity& look, const Operation& operation) const {
        return is_under_way_[number_of(look, operation)];
    }

private:
    std::size_t number_of(const RankActivity& look, const Operation& operation) const {
        return first_numbers_[&look - looks_.data()] + (&operation - look.queues.operations.data());
    }

    std::span<const RankActivity> looks_;
    std::vector<std::size_t> first_numbers_;
    std::vector<bool> is_under_way_;
};

}  // namespace debugger_stop
