// The values of an expression on many ranks.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

struct ValueGroup {
    ValueText value;
    RankSet ranks;
    WIRE_FIELDS(value, ranks)
};

/// One group for each distinct value, in the order of their first ranks.
std::vector<ValueGroup> merged(std::vector<ValueGroup> groups);

struct RanksAtFrame {
    Frame frame;
    RankSet ranks;
    WIRE_FIELDS(frame, ranks)
};

struct ExpressionValues {
    std::string expression;
    std::vector<ValueGroup> groups;
    std::vector<RanksAtFrame> frames;  ///< In which it was evaluated.
    WIRE_FIELDS(expression, groups, frames)

    /// Joins the equal groups and frames that have been appended.
    void merge();
};

}  // namespace debugger_stop
