#pragma once

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// Where a rank has stopped after `continue --to` or `next`, and why.
struct RunOutcome {
    enum class Kind : std::uint8_t {
        arrived,
        failed,       ///< It is about to die of the signal in `remark`.
        undecided,    ///< It is at the place, and `remark` says why its condition has no value.
        not_arrived,  ///< At the timeout, or at Ctrl-C.
    };
    Kind kind = Kind::arrived;
    Frame place;       ///< The program's own. Empty if it has none.
    std::string call;  ///< Of MPI's or PyTorch's, that it is in.
    std::string remark;
    WIRE_FIELDS(kind, place, call, remark)

    auto operator<=>(const RunOutcome&) const = default;
};

struct RanksWithOutcome {
    RunOutcome outcome;
    RankSet ranks;
    WIRE_FIELDS(outcome, ranks)
};

}  // namespace debugger_stop
