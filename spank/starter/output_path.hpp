#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/model/member.hpp"

namespace debugger_stop {

/// Expands %j, %s, %J, %x, %A, %a and %% as srun's --output does, padding with zeros where a width is given:
/// "%4j". Also expands a leading "~/", which shells leave alone after "--option=". Throws on any other
/// pattern.
std::string expand_output_path(std::string_view pattern, StepId step);

/// For $NAME and ${NAME} in such a pattern, which no shell expands in an #SBATCH line. One that is not set
/// becomes its name.
std::string with_variables_expanded(std::string_view pattern);

}  // namespace debugger_stop
