#pragma once

#include "stepd_helper/node_ranks.hpp"

namespace debugger_stop {

/// The node's part of --debugger-hang: has the agent look at the ranks now and then, to see whether any has
/// moved.
class HangDetector {
public:
    struct Events {
        /// All ranks have stood still for the limit, or that is over.
        std::function<void(bool is_hung)> on_change;
        /// Whether the ranks have a reason to wait: one is held at a failure, or they are launchers.
        std::function<bool()> is_excused;
    };

    HangDetector(EventLoop& loop, Duration limit, NodeRanks& ranks, InspectionClient& inspector,
                 Events events);

    void stop() {
        next_look_.cancel();
        is_stopped_ = true;
    }

private:
    void look_later();
    void handle(const InspectionAnswer& answer);

    Duration limit_;
    NodeRanks& ranks_;
    InspectionClient& inspector_;
    Events events_;

    NodeRanks::Clock::time_point last_progress_ = NodeRanks::Clock::now();
    bool is_hung_ = false;
    bool is_stopped_ = false;
    Timer next_look_;
};

}  // namespace debugger_stop
