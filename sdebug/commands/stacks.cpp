#include "debugger_stop/formats/stacks.hpp"

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/page.hpp"
#include "debugger_stop/os/process.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/saved/saved_snapshot.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {

namespace {

Snapshot take_stacks(const Invocation& invocation) {
    TakeStacks question = invocation.stacks;
    question.budget = invocation.timeout / 2 + (question.samples - 1) * question.sample_interval;

    const auto connection = connect_to_chosen_step(invocation);
    Snapshot snapshot = connection->ask(invocation.selection, question);
    connection->name_frames(snapshot, question.with_lines, question.full);
    return snapshot;
}

}  // namespace

ExitStatus run_stacks(const Invocation& invocation) {
    const TakeStacks& question = invocation.stacks;
    Snapshot snapshot = invocation.from
                            ? SavedSnapshot(invocation, {false, false, false}).stacks(question.variables)
                            : take_stacks(invocation);
    snapshot.missing.add(snapshot.exited, has_exited_reason);

    const Threads threads = invocation.threads.value_or(question.full ? Threads::all : Threads::busy);
    if (invocation.threads && (invocation.format == Format::dot || invocation.format == Format::folded))
        snapshot.stacks = choose_threads(snapshot.stacks, threads).stacks;
    switch (invocation.format) {
        case Format::text: print(stacks_text(snapshot, threads, question.full)); break;
        case Format::json: print(stacks_json(snapshot)); break;
        case Format::dot: print(stacks_dot(snapshot)); break;
        case Format::folded: print(stacks_folded(snapshot)); break;
        case Format::html: print(stacks_html(snapshot, threads)); break;
    }
    if (!snapshot.placements.empty() && snapshot.sampling.samples < question.samples)
        warn(fmt::format("some nodes had time for only {}; raise --timeout",
                         counted(snapshot.sampling.samples, "sample")));
    return conclude(snapshot);
}

}  // namespace debugger_stop
