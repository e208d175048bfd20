#pragma once

#include <set>

#include "debugger_stop/model/stack_set.hpp"
#include "debugger_stop/model/values.hpp"

namespace debugger_stop {

/// Stacks with their common beginnings merged. It points into the StackSet that it was made from.
struct StackTree {
    const Frame* frame = nullptr;  ///< Null at the root.
    RankSet ranks;

    struct Variable {
        std::string name;
        std::vector<ValueGroup> groups;
    };
    std::vector<Variable>
        variables;  ///< Of all the threads that have the frame. Those in `frame` are of only one.

    std::set<Member> workers;
    std::uint64_t count = 0;
    bool has_main_thread = false;
    std::set<std::string> thread_names;
    RankSet with_gil;                 ///< Of the stacks that end here.
    bool has_rank_itself = false;     ///< `workers` is then empty, also if there are some further down.
    std::vector<StackTree> children;  ///< Main threads first, and then the most common.

    static StackTree of(const StackSet& set);

    /// The workers in the form that --ranks takes: "0/4242,1/4250". Empty if there are none.
    std::string workers_text() const;
};

}  // namespace debugger_stop
