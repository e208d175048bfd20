#pragma once

#include "sdebug/diagnosis.hpp"
#include "sdebug/survey.hpp"

namespace debugger_stop {

struct MpiSurvey {
    Survey answers;
    Evidence evidence;
};

/// Has the agents look once into the MPI of each chosen rank.
MpiSurvey survey_mpi(const Target& target, const Invocation& invocation, bool with_calls);

}  // namespace debugger_stop
