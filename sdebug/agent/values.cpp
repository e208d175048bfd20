#include "sdebug/agent/values.hpp"

#include <ranges>

#include "debugger_stop/inspect/image/core_file.hpp"

namespace debugger_stop {
namespace {

/// Puts one question to one process after another.
class ValueCollector {
public:
    using OnGap = std::function<void(Rank, const std::string&)>;

    ValueCollector(const ReadValues& question, SourceCaches& caches, OnGap on_gap)
        : parsed_{.function = question.function}, caches_(caches), on_gap_(std::move(on_gap)) {
        for (const std::string& text : question.expressions)
            all_.values.push_back({parsed_.expressions.emplace_back(text).text()});
    }

    void add(Rank rank, const ProcessImage& image, pid_t first_thread, bool is_running) {
        AddressSpace space(image, caches_.binaries);
        ThreadStacks threads(space);
        auto readings = caches_.variables.read(parsed_, {threads, first_thread, rank, is_running});
        for (auto [values, reading] : std::views::zip(all_.values, readings)) {
            if (reading.value.kind == ValueText::Kind::unavailable) {
                on_gap_(rank, reading.value.text);
            } else {
                values.groups.push_back({std::move(reading.value), RankSet::only(rank)});
            }
            if (reading.frame != Frame())
                values.frames.push_back({std::move(reading.frame), RankSet::only(rank)});
        }
    }

    Values finish() && {
        for (ExpressionValues& values : all_.values) values.merge();
        return std::move(all_);
    }

private:
    VariableReader::Question parsed_;
    SourceCaches& caches_;
    OnGap on_gap_;
    Values all_;
};

}  // namespace

Values read_values(NodeStep& step, const ReadValues& question, SourceCaches& caches) {
    ValueCollector collector(question, caches, std::bind_front(&NodeStep::add_gap, &step));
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
        collector.add(rank, image, first_thread_of(selected, image),
                      !selected.status || selected.status->state != 'T');
        release_late_threads();
    }
    return std::move(collector).finish();
}

Answer read_core_values(const ReadCoreValues& question, SourceCaches& caches) {
    std::vector<Gap> gaps;
    const auto add_gap = [&](Rank rank, const std::string& reason) {
        gaps.push_back({RankSet::only(rank), reason});
    };
    ValueCollector collector(question.question, caches, add_gap);
    for (const Rank rank : question.ranks.to_vector()) {
        try {
            const CoreFile core(core_path(question.folder, rank));
            collector.add(rank, core, core.first_thread(), false);
        } catch (const std::exception& error) {
            add_gap(rank, error.what());
        }
    }
    return {std::move(collector).finish(), question.ranks, std::move(gaps)};
}

}  // namespace debugger_stop
