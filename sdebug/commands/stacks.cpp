#include "debugger_stop/formats/stacks.hpp"

#include <algorithm>

#include "debugger_stop/base/text.hpp"
#include "sdebug/transport/survey.hpp"

namespace debugger_stop {

ExitStatus run_stacks(const Invocation& invocation) {
    const Target target = choose_target(invocation);
    TakeStacks task = invocation.stacks;
    StackReport report{.step = target.id, .samples = task.samples};
    StackMerger merger;
    bool lacks_python_frames = false;

    const Duration timeout = invocation.timeout + (task.samples - 1) * TakeStacks::sample_interval;
    task.budget = timeout - invocation.timeout / 2;
    const Survey answers = survey(target, invocation.selection, task, timeout,
                                  [&](const Placement& share, const Result& result) {
                                      const auto& stacks = std::get<Stacks>(result);
                                      merger.add(stacks.set);
                                      report.nodes.add(share.node, share.ranks);
                                      report.moving.insert(stacks.moving);
                                      report.samples = std::clamp(stacks.samples, 1U, report.samples);
                                      std::ranges::copy(stacks.pauses_in_microseconds,
                                                        std::back_inserter(report.pauses_in_microseconds));
                                      lacks_python_frames |= stacks.lacks_python_frames;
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
    if (lacks_python_frames)
        warn("to see Python's own frames, put a py-spy that supports this Python on the nodes' PATH");
    if (report.samples < task.samples)
        warn(fmt::format("some nodes had time for only {}; raise --timeout",
                         counted(report.samples, "sample")));
    return conclude(report.missing, answers.chosen);
}

}  // namespace debugger_stop
