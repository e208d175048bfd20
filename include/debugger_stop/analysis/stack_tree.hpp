#pragma once

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

/// Stacks with their common beginnings merged. It points into the StackSet that it was made from.
struct StackTree {
    const Frame* frame = nullptr;  ///< Null at the root.
    RankSet ranks;
    /// For each worker number, the ranks in which that one is here.
    std::map<std::uint32_t, RankSet> workers;
    std::uint64_t count = 0;
    bool has_main_thread = false;
    std::vector<StackTree> children;  ///< Main threads first, and then the most common.

    static StackTree of(const StackSet& set);

    /// The workers in the form that --ranks takes: "0-3/0-1,4/2". Empty if there are none.
    std::string workers_text() const;
};

}  // namespace debugger_stop
