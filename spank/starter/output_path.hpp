#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/model/member.hpp"

namespace debugger_stop {

/// Expands %j, %s, %J and %% as srun's --output does, padding with zeros where a width is given: "%4j".
/// Also expands a leading "~/", which shells leave alone after "--option=". Throws on any other pattern.
std::string expand_output_path(std::string_view pattern, StepId step);

}  // namespace debugger_stop
