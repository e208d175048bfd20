#include "sdebug/saved/saved_values.hpp"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/protocol/snapshot_builder.hpp"
#include "sdebug/saved/saved_snapshot.hpp"
#include "sdebug/transport/agents.hpp"

namespace debugger_stop {
namespace {

/// The agent reads them, because only it links the readers, and it may die of a damaged one.
Snapshot values_in_cores(const std::string& folder, const RankSet& ranks, const Invocation& invocation) {
    SnapshotBuilder builder({});
    EventLoop loop;
    Agents agents(loop, false);
    const ReadCoreValues question{std::filesystem::absolute(folder), ranks, invocation.values};
    Missing lost =
        agents.ask({{{.is_this_host = true}, {.question = question}, {{"", ranks}}}},
                   invocation.timeout * (1 + ranks.size() / 16),
                   [&](const Placement& asked, Answer answer) { builder.add(asked, std::move(answer)); });
    return std::move(builder).finish(std::move(lost));
}

bool is_frame_meant(const Frame& frame, const std::string& function) {
    return function.empty() || lower_case("::" + frame.function).ends_with(lower_case("::" + function));
}

/// Looks from the innermost frame of the failing thread, and then of the others. Returns the ranks that have
/// it.
RankSet add_saved_variable(const StackSet& set, const std::string& function, ExpressionValues& values,
                           Missing& missing) {
    std::vector<StackSet::Stack> stacks = set.stacks;
    std::ranges::stable_sort(stacks, std::greater(), [&](const StackSet::Stack& stack) {
        return std::pair(!stack.frames.empty() && set.frames[stack.frames.back()].crash_cause(),
                         stack.is_main_thread);
    });
    RankSet found;
    for (const StackSet::Stack& stack : stacks) {
        for (Frame& frame : set.frames_of(stack) | std::views::reverse) {
            const bool is_fortran = lower_case(file_name(frame.file)).contains(".f");
            const auto variable = std::ranges::find(
                frame.variables, is_fortran ? lower_case(values.expression) : values.expression,
                &FrameVariable::name);
            const RankSet ranks = stack.ranks.without(found);
            if (variable == frame.variables.end() || ranks.empty() || !is_frame_meant(frame, function))
                continue;
            variable->value.kind == ValueText::Kind::unavailable
                ? missing.add(ranks, fmt::format("{} is {}", values.expression, variable->value.text))
                : values.groups.push_back({variable->value, ranks});
            frame.variables.clear();
            values.frames.push_back({std::move(frame), ranks});
            found.insert(ranks);
        }
    }
    return found;
}

}  // namespace

Snapshot saved_values(const Invocation& invocation) {
    SavedSnapshot saved(invocation, {false, false, false});
    const RankSet chosen = saved.facts.chosen().without(saved.facts.exited);
    RankSet with_core;
    Missing refused;
    std::set<std::string> other_libraries;
    std::map<Core::Files::Id, std::string> obstacles;
    for (const Core& core : saved.facts.cores.ranks) {
        const auto [obstacle, is_new] = obstacles.try_emplace(core.files);
        if (is_new) obstacle->second = saved.why_unusable(core, other_libraries);
        obstacle->second.empty() ? with_core.insert(core.rank)
                                 : refused.add(RankSet::only(core.rank), obstacle->second);
    }
    warn_of_other_libraries(other_libraries);

    Snapshot snapshot = std::move(saved.facts);
    Snapshot from_cores =
        with_core.empty() ? Snapshot() : values_in_cores(saved.folder, with_core, invocation);
    snapshot.values = std::move(from_cores.values);
    snapshot.missing = std::move(from_cores.missing);
    snapshot.unread_files.clear();
    snapshot.values.resize(invocation.values.expressions.size());

    const RankSet others = chosen.without(with_core);
    const StackSet stacks = snapshot.stacks.part_for(others.common(snapshot.stacks.ranks_with_variables()));
    for (auto [values, expression] : std::views::zip(snapshot.values, invocation.values.expressions)) {
        values.expression = expression;
        const RankSet lacking =
            others.without(add_saved_variable(stacks, invocation.values.function, values, snapshot.missing));
        values.merge();
        for (const Gap& gap : refused.gaps()) snapshot.missing.add(gap.ranks.common(lacking), gap.reason);
        const RankSet coreless = lacking.without(refused.ranks());
        snapshot.missing.add(
            coreless.common(stacks.ranks()),
            fmt::format("the snapshot has no core of it, and {} is no variable of its saved frames",
                        expression));
        snapshot.missing.add(
            coreless.without(stacks.ranks()),
            "the snapshot has neither its core nor its variables; --cores and --debugger-cores write cores");
    }
    return snapshot;
}

}  // namespace debugger_stop
