#include "sdebug/agent/stacks.hpp"

#include <algorithm>
#include <thread>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/python/py_spy.hpp"
#include "sdebug/agent/sdebug_link.hpp"

namespace debugger_stop {
namespace {

/// Unless the user has narrowed it, a rank is its process and all beneath it. The shells that only wait for
/// those are left out, unless `with_shells`.
std::vector<std::pair<Member, pid_t>> processes_of(const SelectedProcess& selected, bool with_shells) {
    std::vector<std::pair<Member, pid_t>> family{{selected.member, selected.process.pid()}};
    if (!selected.is_rank_itself) return family;

    for (const pid_t pid : descendants_of(selected.process.pid()))
        family.push_back({{selected.member.rank, pid}, pid});
    const auto only_waits = [](const auto& entry) {
        return is_wrapper(executable_of(entry.second)) && !children_of(entry.second).empty();
    };
    if (!with_shells && family.size() > 1) std::erase_if(family, only_waits);
    return family;
}

/// Collects each process's stacks once for each sample, and notes which ranks move in between.
class Sampler {
public:
    Sampler(NodeStep& step, const TakeStacks& question, BinaryCache& binaries)
        : step_(step),
          question_(question),
          binaries_(binaries),
          collector_(question.full ? StackCollector::Detail::full : StackCollector::Detail::folded),
          py_spy_(collector_, question.with_lines, question.full) {}

    Stacks run() {
        std::vector<Sampled> processes;
        for (const SelectedProcess& selected : step_.processes()) {
            for (const auto& [member, pid] : processes_of(selected, question_.full))
                processes.push_back({member, Process(pid)});
        }
        const auto deadline = std::chrono::steady_clock::now() + question_.budget;
        for (;; ++sampling_.samples) {
            for (Sampled& process : processes) {
                sample(process);
                release_late_threads();
            }
            if (sampling_.samples >= question_.samples || std::chrono::steady_clock::now() >= deadline ||
                sdebug_has_gone())
                break;
            std::this_thread::sleep_for(TakeStacks::sample_interval);
        }
        sampling_.lacks_python_frames = py_spy_.has_missed_frames();
        return {collector_.merger().result(), sampling_};
    }

private:
    struct Sampled {
        Member member;
        Process process;
        std::optional<std::size_t> last_mark;
    };

    void sample(Sampled& sampled) {
        const pid_t pid = sampled.process.pid();
        const LiveProcess image = step_.image_of(pid);
        AddressSpace space(image, binaries_);
        ProcessStacks stacks = collector_.collect(space);
        if (stacks.threads.empty()) return report_unreadable(sampled, stacks.obstacle);
        if (question_.with_python) py_spy_.add_frames(image, stacks);

        StackMerger& merger = collector_.merger();
        for (auto& [thread, frames] : stacks.threads) {
            if (sampled.member.worker)
                frames.insert(frames.begin(),
                              merger.intern({fmt::format("[{}]", file_name(sampled.process.executable()))}));
            merger.add(sampled.member, thread == pid, std::move(frames));
        }
        if (std::exchange(sampled.last_mark, stacks.progress_mark).value_or(stacks.progress_mark) !=
            stacks.progress_mark)
            sampling_.moving.insert(sampled.member.rank);
        sampling_.pauses_in_microseconds.push_back(static_cast<std::uint32_t>(stacks.longest_pause.count()));
    }

    void report_unreadable(const Sampled& sampled, const std::string& obstacle) {
        if (sampled.last_mark)
            return sampling_.moving.insert(sampled.member.rank);  // It was there a moment ago.
        if (sampled.member.worker && sampled.process.has_exited()) return;
        const std::string cause = sampled.process.why_untraceable();
        step_.add_gap(sampled.member.rank, !cause.empty()      ? cause
                                           : !obstacle.empty() ? obstacle
                                                               : "it has exited");
    }

    NodeStep& step_;
    const TakeStacks& question_;
    BinaryCache& binaries_;
    StackCollector collector_;
    PySpy py_spy_;
    Sampling sampling_;
};

}  // namespace

Stacks take_stacks(NodeStep& step, const TakeStacks& question, BinaryCache& binaries) {
    return Sampler(step, question, binaries).run();
}

std::uint64_t progress_mark_of(NodeStep& step, const SelectedProcess& rank, StackCollector& collector,
                               BinaryCache& binaries) {
    std::uint64_t mark = 0;
    for (const auto& [member, pid] : processes_of(rank, false)) {
        const LiveProcess image = step.image_of(pid);
        AddressSpace space(image, binaries);
        mark = mark * 31 + collector.collect(space).progress_mark;
    }
    return mark;
}

}  // namespace debugger_stop
