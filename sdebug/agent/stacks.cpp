#include "sdebug/agent/stacks.hpp"

#include <thread>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "sdebug/agent/profiler.hpp"
#include "sdebug/agent/rank_meter.hpp"
#include "sdebug/agent/sdebug_link.hpp"

namespace debugger_stop {
namespace {

/// Collects each process's stacks once for each sample, and what the ranks do in between.
class Sampler {
public:
    Sampler(NodeStep& step, const TakeStacks& question, BinaryCache& binaries, VariableReader* variables)
        : step_(step),
          question_(question),
          binaries_(binaries),
          variables_(variables),
          collector_(question.full ? StackCollector::Detail::full : StackCollector::Detail::folded,
                     question.with_lines) {}

    Stacks run() {
        std::vector<Sampled> ranks;
        for (const SelectedProcess& selected : step_.processes()) {
            ranks.push_back({&selected});
            if (selected.crash) crashes_[selected.crash->thread] = selected.crash->cause;
        }
        const auto start = std::chrono::steady_clock::now();
        for (;; ++sampling_.samples) {
            for (Sampled& rank : ranks) sample(rank);
            if (sampling_.samples >= question_.samples ||
                std::chrono::steady_clock::now() >= start + question_.budget || sdebug_has_gone())
                break;
            std::this_thread::sleep_until(start + sampling_.samples * question_.sample_interval);
        }
        if (question_.samples > 1) add_profiles(ranks);
        return {collector_.merger().result(), sampling_};
    }

private:
    struct Sampled {
        const SelectedProcess* selected = nullptr;
        RankMeter meter;
        Profiler profiler;
    };

    void sample(Sampled& rank) {
        const auto add = std::bind_front(&Sampler::add_stacks, this);
        if (question_.samples == 1)
            return for_each_process(step_, *rank.selected, binaries_, question_.full, add);
        rank.profiler.add(rank.meter.look(step_, *rank.selected, binaries_, collector_,
                                          question_.with_stacks ? add : OnProcess(), question_.full),
                          collector_);
    }

    void add_stacks(Member member, pid_t pid, ThreadStacks& captured) {
        const auto with_variables = [&](pid_t thread) {
            return variables_->frames_of(captured, thread, ProcessStatus::of(thread).state != 'T',
                                         question_.variables, collector_);
        };
        ProcessStacks stacks = question_.variables.any() ? collector_.collect(captured, with_variables)
                                                         : collector_.collect(captured);
        if (stacks.threads.empty()) return report_unreadable(member, Process(pid), stacks.obstacle);
        StackMerger& merger = collector_.merger();
        for (auto& [thread, frames] : stacks.threads) {
            if (member.worker)
                frames.insert(frames.begin(),
                              merger.intern({fmt::format("[{}]", file_name(executable_of(pid)))}));
            if (const auto crash = crashes_.find(thread); crash != crashes_.end())
                frames.push_back(merger.intern(Frame::crash_remark(crash->second)));
            merger.add(member, thread == pid, std::move(frames), captured.name_of(thread),
                       captured.of(thread).python.holds_gil);
        }
        sampling_.pauses_in_microseconds.push_back(static_cast<std::uint32_t>(stacks.longest_pause.count()));
    }

    void report_unreadable(Member member, const Process& process, const std::string& obstacle) {
        if (sampling_.samples > 1) return sampling_.moving.insert(member.rank);  // It was there a moment ago.
        if (member.worker && process.has_exited()) return;
        // A process on its way out has no memory any more, but still its tracer.
        const bool is_ending = obstacle == has_exited_reason ||
                               (process.tracer() != 0 && LiveProcess(process.pid()).mappings().empty());
        const std::string cause = is_ending ? has_exited_reason : process.why_untraceable();
        step_.add_gap(member.rank, !cause.empty() ? cause : !obstacle.empty() ? obstacle : has_exited_reason);
    }

    /// Of several chosen workers, the one that gets on best stands for their rank.
    void add_profiles(const std::vector<Sampled>& ranks) {
        std::vector<RankProfile>& profiles = sampling_.profiles.ranks;
        for (const auto& [selected, meter, profiler] : ranks) {
            RankProfile profile = profiler.result(sampling_.profiles.places);
            profile.rank = selected->member.rank;
            profile.state = selected->crash ? ProcessState::crashed : step_.state_of(selected->process);
            if (selected->crash) profile.remark = selected->crash->cause;
            if (profiler.has_moved()) sampling_.moving.insert(profile.rank);
            if (profiles.empty() || profiles.back().rank != profile.rank) {
                profiles.push_back(std::move(profile));
            } else if (profile.motion > profiles.back().motion) {
                profiles.back() = std::move(profile);
            }
        }
        // sdebug has the frames of the stacks named.
        for (const Frame& place : sampling_.profiles.places.values()) collector_.merger().intern(place);
    }

    NodeStep& step_;
    const TakeStacks& question_;
    BinaryCache& binaries_;
    VariableReader* variables_;
    StackCollector collector_;

    Sampling sampling_;
    std::map<pid_t, std::string> crashes_;  ///< The cause, by the thread that has failed.
};

}  // namespace

Stacks take_stacks(NodeStep& step, const TakeStacks& question, BinaryCache& binaries,
                   VariableReader* variables) {
    return Sampler(step, question, binaries, variables).run();
}

}  // namespace debugger_stop
