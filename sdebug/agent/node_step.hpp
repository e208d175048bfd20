#pragma once

#include "debugger_stop/inspect/image/live_process.hpp"
#include "debugger_stop/inspect/unwind/capture.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/protocol/agent.hpp"
#include "sdebug/agent/helper_link.hpp"

namespace debugger_stop {

/// A process that the request is about.
struct SelectedProcess {
    Member member;
    Process process;
    bool is_rank_itself = true;  ///< As opposed to a process beneath it.
    std::string known_executable;
    std::optional<CrashSite> crash;
    bool is_in_helpers_stop = false;
    std::optional<ProcessStatus> status;  ///< When it was selected. Nothing if /proc hides it.
};

/// Whether it is a shell, a wrapper such as env, or the starter of a container.
bool only_starts_others(pid_t process);

/// As Process::why_untraceable, but another agent, which pauses a process only for a moment, is no obstacle.
std::string lasting_obstacle_to_tracing(const Process& process);

/// The process whose code and variables are meant: beneath a wrapper script, the program that it has started.
pid_t program_of(const SelectedProcess& selected);

/// The thread that has failed or arrived, or else the first.
pid_t first_thread_of(const SelectedProcess& selected, const ProcessImage& program);

/// The ranks on this node, narrowed to a request's selection.
class NodeStep {
public:
    NodeStep(HelperLink& helper, const Request& request);
    NodeStep(HelperLink& helper, const RankList& rank_list, const Selection& selection,
             std::string launch = "");

    /// Empty if the ranks are tasks.
    const std::string& launch() const { return launch_; }

    const std::vector<SelectedProcess>& processes() const { return processes_; }

    /// Does nothing if the step has no helper.
    void tell_helper(const AgentNotice& notice) const { helper_.tell(notice); }

    /// The helper traces a rank while it watches it. This gives the state that the rank would else have.
    ProcessState state_of(const Process& process, const std::optional<ProcessStatus>& seen) const;
    ProcessState state_of(const Process& process) const { return state_of(process, process.status()); }
    /// Its threads are paused by the helper if that watches them.
    LiveProcess image_of(pid_t process) {
        return LiveProcess(process, std::bind_front(&NodeStep::pause, this));
    }
    /// Has the helper stop watching the process, so that a debugger can attach.
    void take_from_helper(const Process& process) const;
    /// The chosen processes, and all beneath them.
    std::vector<pid_t> all_processes() const;

    void add_gap(Rank rank, const std::string& reason);
    Answer answer(Result result) const { return {std::move(result), alive_, gaps_}; }

private:
    void choose(const RankReport& rank, const Selection& selection, bool is_one_of_several);
    void choose_workers(Rank rank, const std::vector<pid_t>& workers, const Selection& selection);

    bool is_watched(pid_t thread) const;
    std::string pause(pid_t thread, const UseRegisters& use);

    HelperLink& helper_;
    std::string launch_;
    pid_t watcher_ = 0;
    std::vector<pid_t> watched_and_stopped_;
    std::vector<SelectedProcess> processes_;
    RankSet alive_;
    std::vector<Gap> gaps_;
};

}  // namespace debugger_stop
