#pragma once

#include "debugger_stop/inspect/stack_namer.hpp"
#include "stepd_helper/node_ranks.hpp"

namespace debugger_stop {

/// The node's part of --debugger-hang: looks at the ranks now and then, to see whether any has moved.
class Lookout {
public:
    /// `on_change` hears when all have stood still for `limit`, and when that is over.
    Lookout(EventLoop& loop, Duration limit, NodeRanks& ranks, std::function<void(bool is_still)> on_change);

private:
    /// Where a rank was last seen to be. One that polls between sleeps is now and then caught elsewhere, so
    /// it has moved only if it is away at two looks running.
    struct Place {
        std::optional<std::size_t> mark;
        bool was_away = false;

        bool has_moved(std::size_t now);
    };

    void look();
    bool any_rank_may_be_moving();
    /// Nothing for a rank that someone has stopped, or that we cannot see into.
    std::optional<std::size_t> mark_of(const RankReport& rank);
    std::string pause_gently(pid_t thread, const Look& look) const;

    Duration limit_;
    NodeRanks& ranks_;
    Watcher& watcher_;
    std::function<void(bool)> on_change_;

    StackMerger unused_frames_;
    StackNamer marker_{unused_frames_, {}};
    std::map<Rank, Place> places_;
    NodeRanks::Clock::time_point last_progress_ = NodeRanks::Clock::now();
    bool is_still_ = false;
    Timer next_look_;
};

}  // namespace debugger_stop
