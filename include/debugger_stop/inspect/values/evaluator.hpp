#pragma once

#include <functional>

#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/inspect/values/value.hpp"

namespace debugger_stop {

/// Gives expressions their values. It only reads: nothing is called or written in the program.
struct Evaluator {
    std::function<Value(const std::string& name)> variable;
    Rank rank = 0;
    bool is_python = false;

    /// These two throw as the functions of value.hpp do.
    Value value_of(const Expression& expression) const;
    bool holds(const Expression& condition) const;
};

}  // namespace debugger_stop
