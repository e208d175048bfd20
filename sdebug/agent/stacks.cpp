// Takes the stacks of a node's ranks.

#include <algorithm>
#include <thread>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/python/py_spy.hpp"
#include "debugger_stop/inspect/symbols/names.hpp"
#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "sdebug/agent/tasks.hpp"

namespace debugger_stop {
namespace {

using Frames = std::vector<std::uint32_t>;

class StackTaker {
public:
    StackTaker(NodeStep& step, const TakeStacks& task, BinaryCache& binaries)
        : step_(step), task_(task), binaries_(binaries), namer_(merger_, {task.with_lines, task.full}) {}

    Stacks take() {
        for (const SelectedProcess& selected : step_.processes()) choose_processes(selected);
        const auto deadline = std::chrono::steady_clock::now() + task_.budget;
        do {
            if (result_.samples > 0) std::this_thread::sleep_for(TakeStacks::sample_interval);
            for (Watched& watched : processes_) {
                look_at(watched);
                release_late_threads();
            }
        } while (++result_.samples < task_.samples && std::chrono::steady_clock::now() < deadline);
        result_.set = merger_.result();
        return result_;
    }

private:
    struct Watched {
        Member member;
        Process process;
        std::optional<std::size_t> last_mark;
    };

    /// Unless the user has narrowed it, a rank is all its processes but the shells that only wait for them.
    void choose_processes(const SelectedProcess& selected) {
        if (!selected.is_rank_itself)
            return processes_.push_back({selected.member, Process(selected.process.pid())});
        for (const auto& [member, pid] :
             processes_of(selected.member.rank, selected.process.pid(), task_.full))
            processes_.push_back({member, Process(pid)});
    }

    void look_at(Watched& watched) {
        const pid_t pid = watched.process.pid();
        AddressSpace space(pid, binaries_);

        std::map<pid_t, Frames> stacks;
        std::size_t mark = 0;
        std::string obstacle;
        bool any_was_read = false;
        std::chrono::microseconds longest_pause{};
        for (const pid_t thread : space.mappings().empty() ? std::vector<pid_t>() : threads_of(pid)) {
            const ThreadStack stack =
                capture_thread(space, thread, std::bind_front(&NodeStep::pause, &step_));
            if (stack.backtrace.calls.empty()) {
                obstacle = stack.obstacle;
                if (ProcessStatus::of(thread).state == 'Z') continue;
            }
            stacks[thread] = namer_.frames_of(stack);
            if (task_.samples > 1) mark = mark * 31 + namer_.progress_mark(stack, thread == pid);
            longest_pause = std::max(longest_pause, stack.pause);
            any_was_read |= !stack.backtrace.calls.empty();
        }
        if (!any_was_read) return report_unreadable(watched, obstacle);

        if (task_.with_python && runs_python(space)) add_python_frames(pid, stacks, mark);
        for (auto& [thread, frames] : stacks) {
            if (watched.member.worker)
                frames.insert(frames.begin(),
                              merger_.intern({fmt::format("[{}]", file_name(watched.process.executable()))}));
            merger_.add(watched.member, thread == pid, std::move(frames));
        }
        if (std::exchange(watched.last_mark, mark).value_or(mark) != mark)
            result_.moving.insert(watched.member.rank);
        result_.pauses_in_microseconds.push_back(static_cast<std::uint32_t>(longest_pause.count()));
    }

    void report_unreadable(const Watched& watched, const std::string& obstacle) {
        if (watched.last_mark)
            return result_.moving.insert(watched.member.rank);  // It was there a moment ago.
        if (watched.member.worker && watched.process.has_exited()) return;
        const std::string cause = watched.process.why_untraceable();
        step_.add_gap(watched.member.rank, !cause.empty()      ? cause
                                           : !obstacle.empty() ? obstacle
                                                               : "it has exited");
    }

    /// Python's frames replace the interpreter's. What the innermost of them has called, such as MPI, stays.
    void add_python_frames(pid_t pid, std::map<pid_t, Frames>& stacks, std::size_t& mark) {
        if (py_spy_is_absent_) return;
        const auto python = python_frames(pid);
        py_spy_is_absent_ = !python;
        result_.lacks_python_frames |= !python || python->empty();
        for (const auto& [thread, frames] : python.value_or(std::map<pid_t, std::vector<Frame>>())) {
            Frames& native = stacks[thread];
            const auto evaluation = std::find_if(native.rbegin(), native.rend(), [&](std::uint32_t frame) {
                return merger_.frame(frame).function.starts_with("_PyEval_EvalFrame");
            });
            Frames combined = task_.full ? Frames(native.begin(), evaluation.base()) : Frames();
            for (Frame frame : frames) {
                mark = mark * 31 + frame.line;
                if (!task_.with_lines) frame = {frame.function, "", 0, frame.file};
                combined.push_back(merger_.intern(frame));
            }
            combined.insert(combined.end(), evaluation.base(), native.end());
            if (!frames.empty() || native.empty()) native = std::move(combined);
        }
    }

    NodeStep& step_;
    const TakeStacks& task_;
    BinaryCache& binaries_;
    StackMerger merger_;
    StackNamer namer_;
    std::vector<Watched> processes_;
    Stacks result_;
    bool py_spy_is_absent_ = false;
};

}  // namespace

Stacks take_stacks(NodeStep& step, const TakeStacks& task, BinaryCache& binaries) {
    return StackTaker(step, task, binaries).take();
}

}  // namespace debugger_stop
