#pragma once

#include "debugger_stop/protocol/inspection.hpp"
#include "sdebug/agent/rank_meter.hpp"

namespace debugger_stop {

/// The looks of --debugger-hang, at the ranks of any number of launches.
class HangLooks {
public:
    explicit HangLooks(BinaryCache& binaries) : binaries_(binaries) {}

    MeasuredProgress look(NodeStep& step);

private:
    struct Watched {
        RankMeter meter;
        bool was_somewhere_new = true;
    };

    bool has_moved(NodeStep& step, const SelectedProcess& rank);

    BinaryCache& binaries_;
    StackCollector collector_;
    std::map<pid_t, Watched> ranks_;
};

}  // namespace debugger_stop
