#include "sdebug/agent/values.hpp"

#include <ranges>

namespace debugger_stop {

Values read_values(NodeStep& step, const ReadValues& question, SourceCaches& caches) {
    VariableReader::Question parsed{.function = question.function};
    Values all;
    for (const std::string& text : question.expressions)
        all.values.push_back({parsed.expressions.emplace_back(text).text()});

    for (const SelectedProcess& selected : step.processes()) {
        const Rank rank = selected.member.rank;
        const Process program(program_of(selected));
        const LiveProcess image = step.image_of(program.pid());
        if (image.mappings().empty() || !image.why_opaque().empty()) {
            const std::string cause =
                image.mappings().empty() ? program.why_unreadable() : std::string(image.why_opaque());
            step.add_gap(rank, cause.empty() || program.has_exited() ? has_exited_reason : cause);
            continue;
        }

        AddressSpace space(image, caches.binaries);
        ThreadStacks threads(space);
        const bool is_running = !selected.status || selected.status->state != 'T';
        auto readings =
            caches.variables.read(parsed, {threads, first_thread_of(selected, image), rank, is_running});
        release_late_threads();
        for (auto [values, reading] : std::views::zip(all.values, readings)) {
            if (reading.value.kind == ValueText::Kind::unavailable) {
                step.add_gap(rank, reading.value.text);
            } else {
                values.groups.push_back({std::move(reading.value), RankSet::only(rank)});
            }
            if (reading.frame != Frame())
                values.frames.push_back({std::move(reading.frame), RankSet::only(rank)});
        }
    }
    for (ExpressionValues& values : all.values) values.merge();
    return all;
}

}  // namespace debugger_stop
