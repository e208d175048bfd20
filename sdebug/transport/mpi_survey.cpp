#include "sdebug/transport/mpi_survey.hpp"

#include <algorithm>

namespace debugger_stop {

MpiSurvey survey_mpi(const Target& target, const Invocation& invocation, bool with_calls) {
    Evidence evidence{target.whole_step().ranks().back() + std::size_t{1}};
    Survey answers =
        survey(target, invocation.selection, LookIntoMpi{with_calls, invocation.timeout / 6},
               invocation.timeout, [&](const Placement&, Result result) {
                   std::ranges::move(std::get<RankLooks>(result).looks, std::back_inserter(evidence.looks));
               });
    std::ranges::sort(evidence.looks, {}, &RankActivity::rank);
    evidence.exited = answers.exited;
    evidence.unread = answers.missing.ranks();
    return {std::move(answers), std::move(evidence)};
}

}  // namespace debugger_stop
