#include "sdebug/agent/watch_relay.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "debugger_stop/os/frames.hpp"
#include "debugger_stop/os/socket.hpp"
#include "debugger_stop/os/trap.hpp"
#include "debugger_stop/protocol/contact.hpp"
#include "debugger_stop/protocol/start_helper.hpp"
#include "sdebug/agent/sdebug_link.hpp"

namespace debugger_stop {
namespace {

/// Empty if it can.
std::string why_unwatchable(const Process& rank, const RankList& known, const std::string& launch) {
    const bool has_a_watch =
        known.is_of_a_watch &&
        (launch.empty() || std::ranges::contains(known.launches, launch, &LaunchedRanks::launch));
    if (has_a_watch) return "another sdebug watch has it";
    const pid_t tracer = rank.tracer();
    if (tracer != 0 && tracer == known.helper) return "the plugin watches it already";
    return lasting_obstacle_to_tracing(rank);
}

}  // namespace

WatchStarted WatchRelay::start(NodeStep& step, const RankList& known, const Request& request,
                               const StartWatch& question) {
    WatchStarted started;
    Adopt running{step.launch(), question.size};
    for (const SelectedProcess& selected : step.processes()) {
        const Rank rank = selected.member.rank;
        const std::string obstacle = selected.member.worker
                                         ? "several processes have this number"
                                         : why_unwatchable(selected.process, known, step.launch());
        if (!obstacle.empty()) {
            step.add_gap(rank, obstacle);
            continue;
        }
        running.ranks.push_back({rank, selected.process.pid()});
        started.ranks.insert(rank);
    }
    if (started.ranks.empty()) return started;

    // Slurm signals all of a job's steps, and the ranks may survive that. The end of our input ends us.
    ignore_signals();

    Fd link = start_unprivileged_helper(request.step);
    const Rank name = started.ranks.front();
    Helper& helper = helpers_[name];
    helper.socket = Fd(check(fcntl(link.get(), F_DUPFD_CLOEXEC, 0), "fcntl"));
    helper.stream.emplace(
        loop_, std::move(link),
        [name](std::string_view bytes) { tell_sdebug(WatchData{RankSet::only(name), std::string(bytes)}); },
        [this, name] { handle_exit(name); });
    Plan plan = question.plan;
    plan.token = view(Contact::Token{});  // Nobody else can be at either end of a socket pair.
    helper.stream->write(frame(encode<StarterMessage>(plan)) + frame(encode<StarterMessage>(running)));
    return started;
}

void WatchRelay::handle(const WatchData& data) {
    for (auto& [name, helper] : helpers_) {
        if (!data.helpers.contains(name)) continue;
        data.bytes.empty() ? void(shutdown(helper.socket.get(), SHUT_WR)) : helper.stream->write(data.bytes);
    }
}

void WatchRelay::handle_exit(Rank helper) {
    helpers_.erase(helper);
    tell_sdebug(WatchData{RankSet::only(helper)});
    if (helpers_.empty() && on_done_) on_done_();
}

void WatchRelay::end_all(Callback on_done) {
    if (helpers_.empty()) return on_done();
    on_done_ = std::move(on_done);
    handle({RankSet::all()});
    // A thread that is stuck in the kernel cannot be let go of. Its breakpoints are out by then.
    deadline_.after(std::chrono::seconds(10), on_done_);
}

Done clean_up_watch(NodeStep& step, const CleanUpWatch& question, ProgramScanner& scanner) {
    PlantedTraps traps;
    for (const pid_t process : step.all_processes()) {
        if (!Process(process).why_untraceable().empty()) continue;
        TrapList planted{process};
        for (const Breakpoint& breakpoint :
             scanner.scan({process, living_thread_of(process), true, ScanProgram::Goal::failures})
                 .breakpoints)
            planted.sites.push_back(breakpoint.site);
        traps.add(planted);
    }
    traps.remove_from_code();

    for (const SelectedProcess& selected : step.processes()) {
        const auto kept = std::ranges::find(question.kept, selected.member.rank, &RankReport::rank);
        if (kept == question.kept.end() || !kept->crash ||
            !std::ranges::contains(family_of(selected.process.pid()), kept->pid))
            continue;
        const Process crashed(kept->pid);
        if (crashed.state() != ProcessState::stopped) continue;
        crashed.signal(kept->crash->signal);
        crashed.signal(SIGCONT);
    }
    return {};
}

}  // namespace debugger_stop
