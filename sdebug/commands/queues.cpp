#include "debugger_stop/formats/queues.hpp"

#include "sdebug/commands/output.hpp"
#include "sdebug/transport/mpi_survey.hpp"

namespace debugger_stop {

ExitStatus run_queues(const Invocation& invocation) {
    const Target target = choose_target(invocation);
    auto [answers, evidence] = survey_mpi(target, invocation, false);
    answers.missing.add(answers.exited, "it has exited");
    const QueueReport report{target.id, answers.missing, evidence.looks};
    print(invocation.format == Format::json ? as_json(report) : as_text(report));

    const ExitStatus status = conclude(answers.missing, answers.chosen);
    const RankSet readable = report.readable_ranks();
    return readable.empty()             ? ExitStatus::failed
           : readable != answers.chosen ? ExitStatus::partly_done
                                        : status;
}

}  // namespace debugger_stop
