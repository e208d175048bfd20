// sdebug continue and sdebug stop

#include <nlohmann/json.hpp>

#include "debugger_stop/formats/json.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {
namespace {

ExitStatus set_state(const Invocation& invocation, ProcessState wanted, const std::string& done) {
    const auto connection = connect_to_chosen_step(invocation);
    RankUnion changed_ranks;
    RankUnion traced_ranks;
    Snapshot snapshot = connection->ask(invocation.selection, SetState{wanted, ContinueScope::also_crashes},
                                        [&](const Placement&, const Result& result) {
                                            changed_ranks.add(std::get<StateChange>(result).changed);
                                            traced_ranks.add(std::get<StateChange>(result).traced);
                                        });
    // The first ranks to be continued may let the whole job end, and take the other agents with it.
    if (!snapshot.missing.gaps().empty() && connection->target().has_ended())
        snapshot.exited.insert(std::exchange(snapshot.missing, {}).ranks());

    const RankSet changed = changed_ranks.result();
    const RankSet traced = traced_ranks.result();
    const RankSet unchanged = snapshot.chosen()
                                  .without(changed)
                                  .without(traced)
                                  .without(snapshot.exited)
                                  .without(snapshot.missing.ranks());
    if (invocation.format == Format::json) {
        Json json = json_object(snapshot);
        json[done] = changed.to_string();
        json["unchanged"] = unchanged.to_string();
        json["traced"] = traced.to_string();
        json["exited"] = snapshot.exited.to_string();
        print(to_text(json) + '\n');
    } else {
        const auto tell = [&](const RankSet& ranks, std::string_view what) {
            if (!ranks.empty())
                print(fmt::format("{} of step {}: {}\n", ranks.described(), snapshot.name(), what));
        };
        tell(changed, done);
        tell(unchanged, fmt::format("already {}", name_of(wanted)));
        tell(traced, "left to a debugger");
        tell(snapshot.exited, "exited");
    }
    return conclude(snapshot);
}

}  // namespace

ExitStatus run_continue(const Invocation& invocation) {
    return set_state(invocation, ProcessState::running, "continued");
}

ExitStatus run_stop(const Invocation& invocation) {
    return set_state(invocation, ProcessState::stopped, "stopped");
}

}  // namespace debugger_stop
