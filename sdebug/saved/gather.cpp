#include "sdebug/saved/gather.hpp"

#include <algorithm>

#include "debugger_stop/analysis/explanation.hpp"
#include "debugger_stop/analysis/odd_ranks.hpp"
#include "debugger_stop/model/python.hpp"
#include "sdebug/commands/looks.hpp"

namespace debugger_stop {
namespace {

constexpr std::size_t most_ranks_with_variables = 8;

/// The stacks of the ranks that `better` has are taken from that.
StackSet overlaid(const StackSet& all, const StackSet& better) {
    StackMerger merger;
    merger.add(all.part_for(all.ranks().without(better.ranks())));
    merger.add(better);
    return merger.result();
}

/// For the ranks that are kept at their crash.
std::vector<Crash> crashes_in(const StackSet& set) {
    std::vector<Crash> crashes;
    for (const StackSet::Stack& stack : set.stacks) {
        std::vector<Frame> frames = set.frames_of(stack);
        const auto cause = frames.empty() ? std::nullopt : frames.back().crash_cause();
        if (!cause) continue;
        frames.pop_back();
        for (const Rank rank : stack.ranks.to_vector())
            crashes.push_back({.rank = rank, .cause = *cause, .frames = std::exchange(frames, {})});
    }
    return crashes;
}

/// The failing threads, and their ranks' other threads as a later look has found them.
StackSet stacks_of(const std::vector<Crash>& crashes, const StackSet& later) {
    RankUnion crashed;
    for (const Crash& crash : crashes) crashed.add(crash.rank);
    StackSet others = later.part_for(crashed.result());
    RankSet failed_elsewhere;
    RankSet with_failing_thread;
    std::erase_if(others.stacks, [&](const StackSet::Stack& stack) {
        const bool has_failed = !stack.frames.empty() && others.frames[stack.frames.back()].crash_cause();
        if (has_failed) with_failing_thread.insert(stack.ranks);
        if (has_failed && !stack.is_main_thread) failed_elsewhere.insert(stack.ranks);
        return has_failed;
    });

    StackMerger merger;
    merger.add(others.part_for(with_failing_thread));
    for (const Crash& crash : crashes) {
        std::vector<std::uint32_t> frames;
        frames.reserve(crash.frames.size() + 1);
        for (const Frame& frame : crash.frames) frames.push_back(merger.intern(frame));
        frames.push_back(merger.intern(Frame::crash_remark(summary_of_exception(crash.cause, crash.text))));
        merger.add({crash.rank}, !failed_elsewhere.contains(crash.rank), std::move(frames));
    }
    return merger.result();
}

}  // namespace

Snapshot gather_facts(Connection& connection, const Invocation& invocation) {
    const Selection& selection = invocation.selection;
    const std::time_t time = std::time(nullptr);
    Snapshot facts = look_for_verdict(connection, invocation);
    Snapshot stacks = connection.ask(selection, TakeStacks{});
    facts.processes = connection.ask(selection, ListRanks{}).processes;
    facts.stacks = std::move(stacks.stacks);

    // A crash report has the variables already.
    const Explanation explanation = explain(facts);
    if (!explanation.culprits.empty() &&
        (explanation.cause != Cause::crashed || !invocation.save.is_of_a_report)) {
        const Selection culprits{
            at_most_of(explanation.culprits, most_ranks_with_variables).common(selection.whole_ranks),
            {},
            selection.program};
        facts.stacks =
            overlaid(facts.stacks, connection.ask(culprits, TakeStacks{.variables = {true, true}}).stacks);
    }
    connection.name_frames(facts);
    facts.drop_workings();

    facts.time = time;
    facts.crashes = crashes_in(facts.stacks);
    facts.stack_gaps = stacks.missing.gaps();
    const std::vector<std::uint32_t>& pauses = stacks.sampling.pauses_in_microseconds;
    facts.sampling = {.profiles = std::move(facts.sampling.profiles)};
    if (!pauses.empty())
        facts.sampling.pauses_in_microseconds = {pauses.front(), pauses[pauses.size() / 2], pauses.back()};
    return facts;
}

Snapshot combined(Snapshot report, Snapshot later) {
    const RankSet all = RankSet::first(report.rank_count);
    // After a crash the others may have died meanwhile, or the failing thread is in a handler.
    report.stacks = report.crashes.empty() ? overlaid(report.stacks, later.stacks)
                                           : overlaid(report.stacks, stacks_of(report.crashes, later.stacks));
    Missing unread = std::move(report.missing);
    Missing rest;
    rest.add(all.without(report.exited), "its stack could not be read");
    unread.add(rest);
    for (const Gap& gap : unread.gaps()) {
        if (RankSet ranks = gap.ranks.without(report.stacks.ranks()); !ranks.empty())
            report.stack_gaps.push_back({std::move(ranks), gap.reason});
    }

    for (ProcessInfo& process : report.processes) {
        if (std::ranges::contains(report.crashes, process.member.rank, &Crash::rank))
            process.state = ProcessState::crashed;
    }
    report.missing = std::move(later.missing);
    report.missing.add(later.exited.without(report.exited), "it ended before its queues were read");
    report.narrow_missing(all);
    report.activities = std::move(later.activities);
    report.sampling = std::move(later.sampling);
    if (report.crashes.empty()) report.unread_files = std::move(later.unread_files);
    return report;
}

}  // namespace debugger_stop
