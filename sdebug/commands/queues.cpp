#include "sdebug/formats/queue_report.hpp"
#include "sdebug/mpi_survey.hpp"
#include "sdebug/output.hpp"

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
