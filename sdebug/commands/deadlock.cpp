#include "debugger_stop/formats/deadlock.hpp"

#include <thread>

#include "sdebug/commands/output.hpp"
#include "sdebug/transport/mpi_survey.hpp"

namespace debugger_stop {

ExitStatus run_deadlock(const Invocation& invocation) {
    /// A small message leaves no trace in its sender, so this is how long one may take to arrive.
    constexpr std::chrono::seconds between_looks(1);

    const Target target = choose_target(invocation);
    MpiSurvey look = survey_mpi(target, invocation, true);
    Diagnosis diagnosis = diagnose(look.evidence);
    if (diagnosis.verdict != Verdict::none && !look.evidence.looks.empty()) {
        std::this_thread::sleep_for(between_looks);
        MpiSurvey second = survey_mpi(target, invocation, true);
        look.evidence = confirmed(look.evidence, std::move(second.evidence));
        diagnosis = diagnose(look.evidence);
        const RankSet known_to_be_missing = look.answers.missing.ranks();
        for (const Gap& gap : second.answers.missing.gaps())
            look.answers.missing.add(gap.ranks.without(known_to_be_missing), gap.reason);
    }

    const DeadlockReport report{target.id, look.answers.missing, look.evidence, std::move(diagnosis)};
    print(invocation.format == Format::json  ? as_json(report)
          : invocation.format == Format::dot ? as_dot(report)
                                             : as_text(report));
    return conclude(look.answers.missing, look.answers.chosen);
}

}  // namespace debugger_stop
