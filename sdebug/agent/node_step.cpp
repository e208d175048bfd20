#include "sdebug/agent/node_step.hpp"

#include <algorithm>
#include <thread>

#include "debugger_stop/child.hpp"
#include "debugger_stop/error.hpp"
#include "debugger_stop/file.hpp"
#include "debugger_stop/frames.hpp"
#include "debugger_stop/slurm.hpp"
#include "debugger_stop/text.hpp"
#include "sdebug/agent/tasks.hpp"

namespace debugger_stop {
namespace {

/// scontrol's columns are PID, JOBID, STEPID, LOCALID and GLOBALID. The last is a number only for a task.
Roll ask_slurmstepd(const Request& request) {
    const Transcript transcript =
        run_to_end({"scontrol", "listpids", slurm::name_for_scontrol(request.step), node_name()});
    Roll roll;
    if (transcript.status != 0) {
        // It says so when the node's last task has ended.
        const auto says = [&](const char* text) { return transcript.output.find(text) != std::string::npos; };
        if ((says("not exist") || says("no steps")) && !says("error")) return roll;
        throw Error("scontrol listpids: {}", trim(transcript.output));
    }
    for (const std::string_view line : split(transcript.output, "\n")) {
        const auto cells = split(line, " ");
        const auto pid = cells.size() == 5 ? parse_number<pid_t>(cells[0]) : std::nullopt;
        const auto task = pid ? parse_number<Rank>(cells[4]) : std::nullopt;
        if (task) roll.ranks.push_back({request.first_rank + *task, *pid});
    }
    return roll;
}

}  // namespace

NodeStep::NodeStep(const Request& request) : helper_(connect_to_helper(request.step)) {
    const auto greeting = helper_ ? receive_from_helper() : std::nullopt;
    auto roll = greeting ? std::optional(std::get<Roll>(*greeting)) : std::nullopt;
    if (!roll) {
        helper_ = {};
        roll = ask_slurmstepd(request);
    }
    watcher_ = roll->helper;
    watched_and_stopped_ = roll->watched_and_stopped;
    const RankSet chosen = request.selection.ranks();
    for (const RankReport& rank : roll->ranks) {
        if (chosen.contains(rank.rank) && rank.state != RankState::exited) choose(rank, request.selection);
    }
}

void NodeStep::choose(const RankReport& rank, const Selection& selection) {
    if (rank.pid < 0) {  // slurmstepd has yet to fork it.
        alive_.insert(rank.rank);
        return add_gap(rank.rank, "it is still being launched");
    }
    Subject itself{{rank.rank},     Process(rank.pid), true,
                   rank.executable, rank.crash,        rank.state == RankState::stopped};
    if (itself.process.has_exited()) return;
    alive_.insert(rank.rank);
    // A helper opens its socket only once its tasks have reached exec.
    if (const pid_t tracer = helper_ ? 0 : itself.process.tracer();
        tracer != 0 && runs_program(tracer, "debugger-stop-helper")) {
        return add_gap(rank.rank, "it is still being launched, or a helper of another release watches it");
    }
    const bool is_whole = selection.whole_ranks.contains(rank.rank);
    if (is_whole && selection.program.empty()) return subjects_.push_back(std::move(itself));

    std::vector<pid_t> workers = descendants_of(rank.pid);
    if (!selection.program.empty()) {
        std::erase_if(workers, [&](pid_t pid) { return !runs_program(pid, selection.program); });
        if (workers.empty() && is_whole) {
            if (runs_program(rank.pid, selection.program)) return subjects_.push_back(std::move(itself));
            return add_gap(rank.rank, "no process there runs " + in_quotes(selection.program));
        }
    }
    const RankSet existing = RankSet::first(workers.size());
    const RankSet wanted = is_whole ? existing : selection.workers_of(rank.rank);
    if (const RankSet beyond = wanted.without(existing); !beyond.empty()) {
        add_gap(rank.rank, fmt::format("there is no worker {}; it has {}", beyond.abbreviated(),
                                       counted(workers.size(), "worker")));
    }
    for (const std::uint32_t worker : wanted.common(existing).to_vector()) {
        const bool stands_for_the_rank = is_whole && workers.size() == 1;
        subjects_.push_back({{rank.rank, stands_for_the_rank ? std::nullopt : std::optional(worker)},
                             Process(workers[worker]),
                             false});
    }
}

void NodeStep::tell_helper(const AgentNotice& notice) const {
    if (helper_) std::ignore = write_all(helper_.get(), frame(encode(notice)));  // Or it has just ended.
}

/// Nothing if the helper has been stopped.
std::optional<HelperNotice> NodeStep::receive_from_helper() try {
    const auto payload =
        from_helper_.await_next(helper_.get(), std::chrono::steady_clock::now() + std::chrono::seconds(2));
    return payload ? std::optional(decode<HelperNotice>(*payload)) : std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

bool NodeStep::is_watched(pid_t thread) const {
    return watcher_ != 0 && ProcessStatus::of(thread).tracer == watcher_;
}

RankState NodeStep::state_of(const Process& process) const {
    const RankState state = process.state();
    if (state != RankState::traced || !is_watched(process.pid())) return state;
    return std::ranges::count(watched_and_stopped_, process.pid()) > 0 ? RankState::stopped
                                                                       : RankState::running;
}

std::string NodeStep::pause(pid_t thread, const Look& look) {
    const auto attempt = [&] {
        return is_watched(thread) ? pause_through_helper(thread, look) : pause_by_attaching(thread, look);
    };
    // Under --debugger-hang the helper attaches for a moment now and then. Once it has answered us, that is
    // over.
    std::string obstacle = attempt();
    const auto may_be_helpers_doing = [&] {
        return helper_ && !obstacle.empty() && ProcessStatus::of(thread).state != 'D';
    };
    for (int again = 0; again < 2 && may_be_helpers_doing(); ++again) obstacle = attempt();
    return obstacle;
}

std::string NodeStep::pause_through_helper(pid_t thread, const Look& look) {
    tell_helper(HoldThread{thread});
    std::optional<HelperNotice> answer;
    while ((answer = receive_from_helper()) &&
           std::get<ThreadHeld>(*answer).thread != thread) {  // One that came too late.
    }
    const auto registers = answer ? std::get<ThreadHeld>(*answer).registers : std::nullopt;
    if (registers) look(*registers);
    tell_helper(ReleaseThread{thread});
    return registers ? "" : "it did not stop for the helper that watches it";
}

void NodeStep::take_from_helper(const Process& process) const {
    using namespace std::chrono_literals;
    if (!is_watched(process.pid())) return;
    tell_helper(HandOver{process.pid()});
    const auto any_is_watched = [&] {
        return std::ranges::any_of(threads_of(process.pid()),
                                   [&](pid_t thread) { return is_watched(thread); });
    };
    for (auto pause = 1ms; pause < 3s && any_is_watched(); pause *= 2) std::this_thread::sleep_for(pause);
    process.await_stop_after_detach();
}

void NodeStep::add_gap(Rank rank, const std::string& reason) {
    auto gap = std::ranges::find(gaps_, reason, &Gap::reason);
    if (gap == gaps_.end()) gap = gaps_.insert(gap, {{}, reason});
    gap->ranks.insert(rank);
}

}  // namespace debugger_stop
