#include "sdebug/agent/node_step.hpp"

#include <algorithm>
#include <map>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/os/wait_until.hpp"
#include "sdebug/agent/find_ranks.hpp"

namespace debugger_stop {
namespace {

bool is_agent(pid_t process) { return runs_program(process, "sdebug-agent"); }

}  // namespace

bool only_starts_others(pid_t process) {
    const std::string executable = executable_of(process);
    return is_wrapper(executable) || is_container_starter(executable);
}

std::string lasting_obstacle_to_tracing(const Process& process) {
    const pid_t tracer = process.tracer();
    return tracer == 0 || is_agent(tracer) ? process.why_unreadable()
                                           : std::string("another debugger has it");
}

pid_t program_of(const SelectedProcess& selected) {
    const pid_t own = selected.process.pid();
    if (const pid_t failed = selected.crash ? ProcessStatus::of(selected.crash->thread).process : 0;
        failed != 0)
        return failed;

    if (!selected.is_rank_itself || !only_starts_others(own)) return own;

    std::vector<pid_t> programs = descendants_of(own);
    std::erase_if(programs, only_starts_others);
    const auto arrived =
        std::ranges::find_if(programs, [](pid_t process) { return ArrivalMark::read(process).has_value(); });
    return arrived != programs.end() ? *arrived : programs.empty() ? own : programs.front();
}

pid_t first_thread_of(const SelectedProcess& selected, const ProcessImage& program) {
    if (selected.crash) return selected.crash->thread;
    if (const auto mark = program.arrival()) return static_cast<pid_t>(mark->thread);
    return living_thread_of(program.main_thread());
}

NodeStep::NodeStep(HelperLink& helper, const Request& request)
    : NodeStep(helper, find_ranks(helper, request), request.selection, request.resolver.launch) {}

NodeStep::NodeStep(HelperLink& helper, const RankList& rank_list, const Selection& selection,
                   std::string launch)
    : helper_(helper),
      launch_(std::move(launch)),
      watcher_(rank_list.helper),
      watched_and_stopped_(rank_list.watched_and_stopped) {
    const RankSet chosen = selection.ranks();
    std::map<Rank, unsigned> claims;
    for (const RankReport& rank : rank_list.ranks) ++claims[rank.rank];
    if (!helper)
        wait_until(std::chrono::seconds(1), [&] {
            return std::ranges::none_of(rank_list.ranks, [&](const RankReport& rank) {
                return chosen.contains(rank.rank) && precedes_the_program(program_name(rank.pid));
            });
        });
    for (const RankReport& rank : rank_list.ranks) {
        if (chosen.contains(rank.rank) && rank.state != ProcessState::exited)
            choose(rank, selection, claims[rank.rank] > 1);
    }
}

void NodeStep::choose(const RankReport& rank, const Selection& selection, bool is_one_of_several) {
    if (rank.pid < 0) {  // slurmstepd has yet to fork it.
        alive_.insert(rank.rank);
        return add_gap(rank.rank, "it is still being launched");
    }
    const pid_t pid = through_container(rank.pid);
    SelectedProcess itself{{rank.rank},     Process(pid), true,
                           rank.executable, rank.crash,   rank.state == ProcessState::stopped};
    itself.status = itself.process.status();
    if (!itself.status && itself.process.has_exited()) return;
    alive_.insert(rank.rank);
    // A helper opens its socket only once its tasks have reached exec.
    if (const pid_t tracer = helper_ || !itself.status ? 0 : itself.status->tracer;
        tracer != 0 && runs_program(tracer, "debugger-stop-helper")) {
        return add_gap(rank.rank, "it is still being launched, or a helper of another release watches it");
    }
    const bool is_whole = selection.whole_ranks.contains(rank.rank);
    if (is_whole && selection.program.empty()) {
        // An extern step has as many as the user has logins.
        if (is_one_of_several) itself.member.worker = pid;
        return processes_.push_back(std::move(itself));
    }

    std::vector<pid_t> workers = is_one_of_several ? family_of(rank.pid) : descendants_of(pid);
    if (selection.program.empty()) return choose_workers(rank.rank, workers, selection);
    const auto lacks_it = [&](pid_t process) { return !runs_program(process, selection.program); };
    std::erase_if(workers, lacks_it);
    // A launcher has said which process is the rank. Its forked children run the same program.
    if (is_whole && (workers.empty() || !launch_.empty()) && !lacks_it(pid))
        return processes_.push_back(std::move(itself));
    // Above the rank there may be a container's starter.
    for (pid_t above = ProcessStatus::of(pid).parent;
         workers.empty() && is_container_starter(executable_of(above));
         above = ProcessStatus::of(above).parent) {
        if (!lacks_it(above)) workers.push_back(above);
    }
    if (workers.empty() && is_whole)
        return add_gap(rank.rank, "no process there runs " + in_quotes(selection.program));
    choose_workers(rank.rank, workers, selection);
}

void NodeStep::choose_workers(Rank rank, const std::vector<pid_t>& workers, const Selection& selection) {
    RankUnion pids;
    for (const pid_t worker : workers) pids.add(static_cast<std::uint32_t>(worker));
    const RankSet existing = pids.result();
    const bool is_whole = selection.whole_ranks.contains(rank);
    const RankSet wanted = is_whole ? existing : selection.workers_of(rank);
    if (const RankSet others = wanted.without(existing); !others.empty()) {
        add_gap(rank, fmt::format("there is no worker with pid {}; it has {}", others.abbreviated(),
                                  existing.empty() ? "none" : existing.abbreviated()));
    }
    for (const std::uint32_t worker : wanted.common(existing).to_vector()) {
        const bool stands_for_the_rank = is_whole && workers.size() == 1;
        processes_.push_back({{rank, stands_for_the_rank ? std::nullopt : std::optional(worker)},
                              Process(static_cast<pid_t>(worker)),
                              false});
        processes_.back().status = processes_.back().process.status();
    }
}

bool NodeStep::is_watched(pid_t thread) const {
    return watcher_ != 0 && ProcessStatus::of(thread).tracer == watcher_;
}

ProcessState NodeStep::state_of(const Process& process, const std::optional<ProcessStatus>& seen) const {
    using namespace std::chrono_literals;
    ProcessState state = seen ? seen->rank_state() : process.state();
    const auto state_behind_watch = [&] {
        return std::ranges::contains(watched_and_stopped_, process.pid()) ? ProcessState::stopped
                                                                          : ProcessState::running;
    };
    if (state == ProcessState::traced && seen && watcher_ != 0 && seen->tracer == watcher_)
        return state_behind_watch();

    // Another agent may have paused it for a moment, which is no state of the rank's.
    const auto is_known = [&] {
        if (state != ProcessState::traced || is_watched(process.pid())) return true;
        if (const pid_t tracer = process.tracer(); tracer != 0 && !is_agent(tracer)) return true;
        return (state = process.state()) != ProcessState::traced;
    };
    if (!wait_until(100ms, is_known)) return ProcessState::running;
    return state == ProcessState::traced && is_watched(process.pid()) ? state_behind_watch() : state;
}

std::string NodeStep::pause(pid_t thread, const UseRegisters& use) {
    using namespace std::chrono_literals;
    std::string obstacle;
    // Another agent, such as that of --debugger-hang, may have it for a moment.
    wait_until(100ms, [&] {
        obstacle = is_watched(thread) ? helper_.pause(thread, use) : pause_by_attaching(thread, use);
        if (obstacle != has_another_tracer) return true;
        const pid_t tracer = ProcessStatus::of(thread).tracer;
        return tracer != 0 && tracer != watcher_ && !is_agent(tracer);
    });
    return obstacle;
}

std::vector<pid_t> NodeStep::all_processes() const {
    std::vector<pid_t> all;
    for (const SelectedProcess& selected : processes_)
        std::ranges::copy(family_of(selected.process.pid()), std::back_inserter(all));
    return all;
}

void NodeStep::take_from_helper(const Process& process) const {
    using namespace std::chrono_literals;
    const bool was_watched = is_watched(living_thread_of(process.pid()));
    if (was_watched) tell_helper(HandOver{process.pid()});
    const auto is_ours = [&](pid_t thread) {
        return is_watched(thread) || is_agent(ProcessStatus::of(thread).tracer);
    };
    wait_until(3s, [&] { return std::ranges::none_of(threads_of(process.pid()), is_ours); });
    if (was_watched) process.await_stop_after_detach();
}

void NodeStep::add_gap(Rank rank, const std::string& reason) {
    auto gap = std::ranges::find(gaps_, reason, &Gap::reason);
    if (gap == gaps_.end()) gap = gaps_.insert(gap, {{}, reason});
    gap->ranks.insert(rank);
}

}  // namespace debugger_stop
