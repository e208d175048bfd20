// The words for who waits for whom in MPI, which the outputs of `deadlock` and `why` share.
#pragma once

#include <algorithm>
#include <span>

#include "debugger_stop/analysis/deadlock.hpp"

namespace debugger_stop {

template <typename Items>
auto at_most(const Items& items, std::size_t count) {
    return std::span(items).first(std::min(items.size(), count));
}

/// "rank 1 waits", or "ranks 1-2 wait"
std::string agreeing(const RankSet& ranks, std::string_view singular, std::string_view plural);

/// "halo.c:41", or the function's name where there is no line.
std::string short_place(const Frame& frame);
/// "MPI_Recv (halo.c:41)"
std::string call_at_place(std::string_view call, const Frame& place);
/// "tag 7", or nothing for a collective.
std::string tag_of(const Operation& operation);

/// The ranks that are in MPI: first those of `first`, then those in cycles, then those that these hold up.
std::vector<const Waiter*> by_importance(const Diagnosis& diagnosis, const RankSet& first = {});

/// Those that were looked into or have exited, and `others`.
RankSet ranks_seen(const Snapshot& snapshot, const RankSet& others = {});
/// What stands in the way of a verdict, with the ranks that it concerns.
std::map<std::string_view, RankSet> doubts_in(const Snapshot& snapshot, const Diagnosis& diagnosis);

/// "rank 3 calls barrier where ranks 0-2 call all_reduce, as collective 9 of the default group"
std::string mismatch_text(const CollectiveMismatch& mismatch, const Pool<Frame>& places);

// Each of these lines ends in a newline, and is safe for a terminal.
std::string mismatch_lines(const Snapshot& snapshot, const Diagnosis& diagnosis);
/// Ranks of which the same is to be said share a line. `remedy` tells how to see those that do not fit.
std::string wait_lines(const Snapshot& snapshot, std::span<const Waiter* const> waiters,
                       std::size_t most_lines, std::string_view remedy);
std::string cycle_lines(const Diagnosis& diagnosis);
std::string doubt_lines(const Snapshot& snapshot, const Diagnosis& diagnosis);

}  // namespace debugger_stop
