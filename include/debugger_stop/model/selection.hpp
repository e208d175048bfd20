#pragma once

#include <string>
#include <vector>

#include "debugger_stop/base/fields.hpp"
#include "debugger_stop/base/rank_set.hpp"

namespace debugger_stop {

/// The processes that a command is for: --ranks and --program.
struct Selection {
    struct Workers {
        RankSet ranks;
        RankSet workers;
        WIRE_FIELDS(ranks, workers)
    };

    RankSet whole_ranks = RankSet::all();
    std::vector<Workers> workers;
    std::string program;
    WIRE_FIELDS(whole_ranks, workers, program)

    /// Reads a list of ranks whose items may also be workers: "0-3,5/4242,6/4250-4253".
    static Selection parse(std::string_view list);

    /// Every rank of which something is chosen.
    RankSet ranks() const;
    RankSet workers_of(Rank rank) const;
};

}  // namespace debugger_stop
