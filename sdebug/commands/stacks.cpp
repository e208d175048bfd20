// sdebug stacks

#include <algorithm>

#include "sdebug/formats/stack_report.hpp"
#include "sdebug/survey.hpp"

namespace debugger_stop {

ExitStatus run_stacks(const Invocation& invocation) {
    const Target target = choose_target(invocation);
    const TakeStacks& task = invocation.stacks;
    StackReport report{.step = target.id, .samples = task.samples};
    StackMerger merger;
    bool lacks_py_spy = false;

    const Duration patience = invocation.timeout + (task.samples - 1) * TakeStacks::sample_interval;
    const Survey answers = survey(target, invocation.selection, task, patience,
                                  [&](const slurm::NodeTasks& share, const Result& result) {
                                      const auto& stacks = std::get<Stacks>(result);
                                      merger.add(stacks.set);
                                      report.nodes.add(share.node, share.tasks);
                                      report.moving.insert(stacks.moving);
                                      std::ranges::copy(stacks.pauses_in_microseconds,
                                                        std::back_inserter(report.pauses_in_microseconds));
                                      lacks_py_spy |= stacks.lacks_py_spy;
                                  });
    report.set = merger.result();
    report.missing = answers.missing;
    report.missing.add(answers.exited, "it has exited");
    std::ranges::sort(report.pauses_in_microseconds);

    switch (invocation.format) {
        case Format::text: print(as_text(report)); break;
        case Format::json: print(as_json(report)); break;
        case Format::dot: print(as_dot(report)); break;
        case Format::folded: print(as_folded(report)); break;
        case Format::html: print(as_html(report)); break;
    }
    if (lacks_py_spy) warn("to see Python's own frames, put py-spy on the PATH of the compute nodes");
    return conclude(report.missing, answers.chosen);
}

}  // namespace debugger_stop
