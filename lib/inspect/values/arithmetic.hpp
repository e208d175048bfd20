// Whole numbers do not wrap round. Otherwise it is C's arithmetic.
#pragma once

#include <string>

#include "debugger_stop/model/expression.hpp"

namespace debugger_stop {

/// These two throw if the operator does not take such numbers. In Python, `/` gives a real number, and `%`
/// has the sign of its right side.
Number calculate(Operator operation, Number operand);
Number calculate(Operator operation, Number left, Number right, bool is_python);

bool is_true(Number number);
bool is_nan(Number number);
long double as_real(Number number);

/// The shortest text that reads back as the same number.
std::string to_string(Number number);

}  // namespace debugger_stop
