#include "stepd_helper/watcher.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "debugger_stop/tracer/admit_debuggers.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;
using Goal = ProgramScans::Goal;
using Moment = ProgramScans::Moment;
using Purpose = Breakpoint::Purpose;

constexpr std::string_view runs_leak_check = "LeakSanitizer cannot run under a tracer";

}  // namespace

Watcher::Watcher(EventLoop& loop, InspectionClient& inspector, std::string program, std::string function,
                 Events events)
    : loop_(loop),
      program_(std::move(program)),
      seeks_function_(!function.empty()),
      events_(std::move(events)),
      tracer_(loop, {.on_birth = std::bind_front(&Watcher::handle_birth, this),
                     .on_forked = std::bind_front(&Watcher::admit_if_guarded, this),
                     .on_exec = std::bind_front(&Watcher::handle_exec, this),
                     .on_unreadable =
                         [this](const Thread& thread) {
                             give_up_on_process(thread, "it has made itself not dumpable");
                         },
                     .on_breakpoint = std::bind_front(&Watcher::handle_breakpoint, this),
                     .on_fatal = events_.on_failure ? std::bind_front(&Watcher::handle_fatal, this)
                                                    : decltype(Tracer::Events::on_fatal)(),
                     .on_gone = std::bind_front(&Watcher::handle_gone, this),
                     .on_child_ended = events_.on_child_ended,
                     .on_progress = events_.on_progress}),
      scans_(loop, tracer_, inspector, std::move(function),
             {.on_scan = std::bind_front(&Watcher::handle_scan, this),
              .on_failure = std::bind_front(&Watcher::give_up_on_process, this),
              .on_start = std::bind_front(&Watcher::admit_if_guarded, this)}),
      departure_deadline_(loop),
      sibling_release_(loop) {}

Watcher::Group Watcher::add_watch(RankWatch watch) {
    std::erase_if(watches_, [&](const auto& entry) {
        return entry.second.rank == watch.rank &&
               tracer_.threads_where([&](const Thread& thread) { return thread.group == entry.first; })
                   .empty();
    });
    watches_.emplace(++groups_, watch);
    return groups_;
}

bool Watcher::search(Rank rank, const Process& task, bool is_to_stop) {
    const Group group = add_watch({rank, Phase::finding_program, task.pid(), is_to_stop});
    // If the helper dies, the kernel is to kill the rank at once. A breakpoint that was left would kill it
    // later, with no explanation.
    if (!tracer_.seize(task.pid(), group, seeks_function_ && is_to_stop)) return false;
    if (program_.empty() || runs_program(task.pid(), program_)) {
        take_as_rank(group, task.pid(), Moment::stopped);
    } else {
        scans_.begin(task.pid(), Goal::nothing, Moment::stopped);
    }
    if (watches_.at(group).phase != Phase::ending || !is_to_stop) task.signal(SIGCONT);
    return true;
}

bool Watcher::guard(Rank rank, pid_t process) {
    if (is_tracing(process) || debuggers_.contains(rank)) return true;
    const Group group = add_watch({rank, Phase::guarding, process});
    for (const pid_t member : family_of(process)) {
        const Moment moment = ProcessStatus::of(member).state == 'T' ? Moment::stopped : Moment::running;
        if (tracer_.seize(member, group, false))
            scans_.begin(member, events_.on_failure ? Goal::mpi_abort : Goal::nothing, moment);
    }
    return is_tracing(process);
}

void Watcher::handle_birth(const Thread& parent, const Thread& child) {
    const RankWatch& watch = watches_.at(parent.group);
    if (watch.phase != Phase::finding_function) {
        if (child.process == parent.process) scans_.refresh(parent);
    } else if (watch.uses_ptrace && child.process != parent.process) {
        tracer_.let_go(child.id);
        hold_until_others_have_left(parent);
    }
}

void Watcher::handle_exec(const Thread& thread) {
    const pid_t process = thread.id;
    const RankWatch& watch = watches_.at(thread.group);
    scans_.end(process);
    if (!processor::is_64_bit(process)) return give_up_on_process(thread, "it is a 32-bit program");
    if (RepeatedExec::is_needed(process)) {
        give_up_on_process(thread, "it is setuid or execute-only");
        return tracer_.let_go_with_privileges(process);
    }
    if (thread.is_leaving()) return;

    if (watch.phase == Phase::guarding) {
        scans_.begin(process, events_.on_failure ? Goal::mpi_abort : Goal::nothing, Moment::exec);
    } else if (watch.phase == Phase::finding_function && process == watch.process) {
        take_as_rank(thread.group, process, Moment::exec);
    } else if (watch.phase == Phase::finding_function || !runs_program(process, program_)) {
        scans_.begin(process, Goal::nothing, Moment::exec);
    } else if (process == watch.process || !is_under_yama_ || admit_debuggers_now(process)) {
        take_as_rank(thread.group, process, Moment::stopped);
        // The pid is safe: it is our tracee.
        if (watch.phase == Phase::ending && watch.is_to_stop) kill(process, SIGSTOP);
    }
}

void Watcher::admit_if_guarded(const Thread& thread) const {
    const RankWatch& watch = watches_.at(thread.group);
    if (is_under_yama_ && watch.phase == Phase::guarding && thread.process != watch.process &&
        !thread.is_leaving())
        admit_debuggers(thread.id);
}

void Watcher::take_as_rank(Group group, pid_t process, Moment moment) {
    RankWatch& watch = watches_.at(group);
    watch.process = process;
    events_.on_identified(watch.rank, process);
    if (!seeks_function_ || !watch.is_to_stop) return end_watch(group, Outcome::arrived);
    watch.phase = Phase::finding_function;
    let_go([&](const Thread& thread) { return thread.group == group && thread.process != process; });
    scans_.begin(process, Goal::function, moment);
}

void Watcher::handle_scan(const Thread& thread, const ProgramScan& scan, bool is_at_exec) {
    RankWatch& watch = watches_.at(thread.group);
    if (scan.has_capabilities && is_at_exec) {
        give_up_on_process(thread, "it has file capabilities");
        return tracer_.let_go_with_privileges(thread.id);
    }
    if (thread.is_leaving()) return;
    if (watch.phase == Phase::finding_function && thread.process == watch.process) {
        watch.uses_ptrace = scan.uses_ptrace;
    } else if (scan.checks_leaks) {
        return give_up_on_process(thread, runs_leak_check);
    } else if (scan.uses_ptrace) {
        return watch.phase == Phase::finding_function ? give_up_on_process(thread, "it uses ptrace itself")
                                                      : yield_to_debugger(thread);
    }
    for (const Breakpoint& breakpoint : scan.breakpoints) thread.breakpoints->plant(thread.id, breakpoint);
    function_was_found_ |= thread.breakpoints->has(Purpose::function);
    if (thread.breakpoints->has(Purpose::mpi_abort)) scans_.end(thread.process);
}

void Watcher::handle_breakpoint(const Thread& thread, Purpose purpose) {
    const RankWatch& watch = watches_.at(thread.group);
    if (purpose == Purpose::mpi_abort) return handle_fatal(thread, {FatalEvent::Kind::mpi_abort});
    if (thread.process != watch.process) return;  // A child that shares its memory.
    if (purpose == Purpose::leak_check) return give_up_on_process(thread, runs_leak_check);
    // The loader holds its lock, so no other thread can pass this place while the breakpoint is out.
    if (purpose == Purpose::loader_event) return scans_.refresh(thread);
    end_watch(thread.group, Outcome::arrived);
    tracer_.set_signal(thread.id, SIGSTOP);  // Delivered before it can run another instruction.
}

void Watcher::handle_fatal(const Thread& thread, const FatalEvent& event) {
    const RankWatch& watch = watches_.at(thread.group);
    const bool is_signal = event.kind == FatalEvent::Kind::signal;
    // Threads often fault together. The others will do so again when the process is continued.
    if (thread.detach_mode() == DetachMode::stopped && is_signal) return tracer_.set_signal(thread.id, 0);
    // --debugger-program says which process is the rank, and it has not started yet.
    if (thread.is_leaving() || (watch.phase == Phase::finding_program && thread.process != watch.process))
        return;
    if (tracer_.is_held(thread.id, Hold::siblings_failure)) return tracer_.hold(thread.id, Hold::failure);

    const bool has_mpi = thread.breakpoints->has(Purpose::mpi_abort);
    if (!events_.on_failure({watch.rank, thread.process, thread.id, watch.process, has_mpi, event})) return;
    tracer_.hold(thread.id, Hold::failure);
    if (!is_signal) return;  // MPI_Abort needs MPI's threads.
    // Another thread could else end the process in its own way.
    for (const pid_t sibling : threads_of(thread.process)) {
        if (sibling != thread.id) tracer_.hold(sibling, Hold::siblings_failure);
    }
}

void Watcher::let_die(pid_t thread) {
    if (!tracer_.is_held(thread, Hold::failure)) return;
    // The other threads stay held for another second, in which the signal normally kills them where they are.
    with_held_siblings_.insert(tracer_.find(thread)->process);
    if (!sibling_release_.is_set()) {
        sibling_release_.after(1s, [this] {
            for (const pid_t process : std::exchange(with_held_siblings_, {})) release_siblings(process);
            events_.on_progress();
        });
    }
    tracer_.release(thread, Hold::failure);
}

void Watcher::release_siblings(pid_t process) {
    for (const pid_t thread : threads_of(process)) {
        if (!tracer_.is_held(thread, Hold::siblings_failure)) continue;
        tracer_.release(thread, Hold::siblings_failure);
        tracer_.release(thread, Hold::failure);
    }
}

bool Watcher::keep(pid_t thread) {
    if (!tracer_.is_held(thread, Hold::failure)) return false;
    const pid_t process = tracer_.find(thread)->process;
    if (!hand_over(process)) return false;
    for (const pid_t sibling : threads_of(process)) {
        if (tracer_.is_held(sibling, Hold::failure))
            tracer_.set_signal(sibling, sibling == thread ? SIGSTOP : 0);
    }
    tracer_.release(thread, Hold::failure);
    release_siblings(process);
    return true;
}

std::optional<Rank> Watcher::hand_over(pid_t process) {
    const auto threads = tracer_.threads_where(
        [&](const Thread& thread) { return thread.process == process && !thread.is_leaving(); });
    if (threads.empty()) return std::nullopt;
    const Group group = tracer_.find(threads.front())->group;
    RankWatch& watch = watches_.at(group);
    kill(process, SIGSTOP);
    watch.process = process;
    events_.on_identified(watch.rank, process);
    end_watch(group, Outcome::stopped);
    return watch.rank;
}

void Watcher::release_all(bool ends_searches) {
    for (const auto& [group, watch] : watches_) {
        if (watch.phase == Phase::guarding || (ends_searches && watch.phase < Phase::guarding))
            end_watch(group, Outcome::released);
    }
}

bool Watcher::is_releasing() const {
    const auto is_leaving = [](const Thread& thread) {
        return thread.is_leaving() && ProcessStatus::of(thread.id).state != 'Z';
    };
    return !tracer_.threads_where(is_leaving).empty();
}

void Watcher::end_watch(Group group, Outcome outcome) {
    RankWatch& watch = watches_.at(group);
    watch.phase = Phase::ending;
    watch.outcome = outcome;
    const bool stops = outcome == Outcome::stopped || (outcome == Outcome::arrived && watch.is_to_stop);
    if (stops)
        let_go([&](const Thread& thread) { return thread.process == watch.process; }, DetachMode::stopped);
    let_go([&](const Thread& thread) { return thread.group == group; });
}

void Watcher::let_go(const std::function<bool(const Thread&)>& condition, DetachMode mode) {
    for (const pid_t id : tracer_.threads_where(condition)) {
        const Thread& thread = *tracer_.find(id);
        thread.breakpoints->remove_all();
        tracer_.let_go(id, mode);
    }
}

void Watcher::give_up_on_process(const Thread& thread, std::string_view why) {
    if (!thread.is_leaving()) {
        events_.on_notice(watches_.at(thread.group).rank,
                          fmt::format("{} is not watched, because {}", program_name(thread.process), why));
    }
    let_go([&](const Thread& other) { return other.process == thread.process; });
}

/// It may attach to any process of the rank, as when a signal handler runs gdb to print a backtrace.
void Watcher::yield_to_debugger(const Thread& thread) {
    const RankWatch& watch = watches_.at(thread.group);
    events_.on_notice(watch.rank, fmt::format("it is not watched while {} runs, which uses ptrace itself",
                                              program_name(thread.process)));
    if (watch.phase == Phase::guarding) {
        RanksDebugger& debugger =
            debuggers_.try_emplace(watch.rank, RanksDebugger{Process(thread.process)}).first->second;
        debugger.exit.emplace(loop_, debugger.process.pidfd(), [this, rank = watch.rank] {
            debuggers_.erase(rank);
            events_.on_free(rank);
            events_.on_progress();
        });
    }
    let_go([&](const Thread& other) { return other.group == thread.group; });
    if (tracer_.is_held(thread.id, Hold::scan)) hold_until_others_have_left(thread);
}

void Watcher::hold_until_others_have_left(const Thread& thread) {
    tracer_.hold(thread.id, Hold::departures);
    awaiting_departures_.insert(thread.id);
    departure_deadline_.after(1s, [this] { release_if_others_have_left(true); });
    release_if_others_have_left(false);
}

void Watcher::release_if_others_have_left(bool in_any_case) {
    const auto is_on_its_way = [this](const Thread& thread) {
        return thread.is_leaving() && !awaiting_departures_.contains(thread.id);
    };
    if (awaiting_departures_.empty() || (!in_any_case && !tracer_.threads_where(is_on_its_way).empty()))
        return;
    for (const pid_t thread : std::exchange(awaiting_departures_, {}))
        tracer_.release(thread, Hold::departures);
}

void Watcher::handle_gone(const Thread& thread) {
    if (thread.id == thread.process) scans_.end(thread.process);
    release_if_others_have_left(false);

    RankWatch& watch = watches_.at(thread.group);
    // A main thread that has called pthread_exit never stops again.
    const auto remains = [&](const Thread& other) {
        return other.process == watch.process && ProcessStatus::of(other.id).state != 'Z';
    };
    if (watch.phase != Phase::ending || !tracer_.threads_where(remains).empty()) return;
    watch.phase = Phase::over;
    events_.on_ended(watch.rank, watch.outcome);
}

std::vector<pid_t> Watcher::stopped_processes() const {
    std::vector<pid_t> processes;
    for (const pid_t thread : tracer_.threads_where(&Thread::is_group_stopped))
        processes.push_back(tracer_.find(thread)->process);
    return processes;
}

}  // namespace debugger_stop
