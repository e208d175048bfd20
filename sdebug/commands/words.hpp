// From what people type to the arguments that they mean.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace debugger_stop {

using Words = std::vector<std::string>;

/// A line at the shell's prompt. Quotes round a whole word are taken off, but not those of a string that is
/// compared. A word that starts with # begins a comment.
Words split_line(std::string_view line);

/// "--ranks 0, 1" must not make 1 the job.
Words with_lists_joined(Words arguments);

/// `a + b` and `f(1, 2)` are one expression each, also without quotes. `a -b` and `a *b` are two.
Words with_expressions_joined(Words arguments);

/// At the commas that are outside brackets and strings.
Words split_expressions(std::string_view list);

}  // namespace debugger_stop
