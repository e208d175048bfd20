#pragma once

#include <cstddef>

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// The ranks that are worth a closer look: the culprits, for up to half of `most`, and then one of each other
/// place that a main thread is in, from the rarest.
RankSet choose_odd_ranks(const StackSet& stacks, const RankSet& culprits, std::size_t most);

/// The first of them.
RankSet at_most_of(const RankSet& ranks, std::size_t most);

}  // namespace debugger_stop
