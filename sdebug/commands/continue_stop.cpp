// sdebug continue, and its mirror image, sdebug stop

#include "debugger_stop/base/text.hpp"
#include "sdebug/transport/survey.hpp"

namespace debugger_stop {
namespace {

ExitStatus set_state(const Invocation& invocation, ProcessState wanted, std::string_view done) {
    const Target target = choose_target(invocation);
    StateChange all;
    Survey answers = survey(target, invocation.selection, SetState{wanted, ContinueScope::also_crashes},
                            invocation.timeout, [&](const Placement&, const Result& result) {
                                all.changed.insert(std::get<StateChange>(result).changed);
                                all.traced.insert(std::get<StateChange>(result).traced);
                            });
    // The first ranks to be continued may let the whole job end, and take the other agents with it.
    if (!answers.missing.gaps().empty() && target.has_ended())
        answers.exited.insert(std::exchange(answers.missing, {}).ranks());
    const RankSet already = answers.chosen.without(all.changed)
                                .without(all.traced)
                                .without(answers.exited)
                                .without(answers.missing.ranks());

    if (invocation.format == Format::json) {
        print(fmt::format(R"({}, "{}": "{}", "unchanged": "{}", "traced": "{}", "exited": "{}"}})"
                          "\n",
                          json_opening(target.id, answers.missing), done, all.changed.to_string(),
                          already.to_string(), all.traced.to_string(), answers.exited.to_string()));
    } else {
        const auto tell = [&](const RankSet& ranks, std::string_view what) {
            if (!ranks.empty())
                print(fmt::format("{} of step {}: {}\n", ranks.described(), to_string(target.id), what));
        };
        tell(all.changed, done);
        tell(already, fmt::format("already {}", name_of(wanted)));
        tell(all.traced, "left to a debugger");
        tell(answers.exited, "exited");
    }
    return conclude(answers.missing, answers.chosen);
}

}  // namespace

ExitStatus run_continue(const Invocation& invocation) {
    return set_state(invocation, ProcessState::running, "continued");
}

ExitStatus run_stop(const Invocation& invocation) {
    return set_state(invocation, ProcessState::stopped, "stopped");
}

}  // namespace debugger_stop
