#pragma once

#include "debugger_stop/analysis/deadlock.hpp"
#include "sdebug/transport/survey.hpp"

namespace debugger_stop {

struct MpiSurvey {
    Survey answers;
    Evidence evidence;
};

/// Has the agents look once into the MPI of each chosen rank.
MpiSurvey survey_mpi(const Target& target, const Invocation& invocation, bool with_calls);

}  // namespace debugger_stop
