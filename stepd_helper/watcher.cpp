#include "stepd_helper/watcher.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/tracer/admit_debuggers.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;
using Goal = ProgramScans::Goal;
using Moment = ProgramScans::Moment;
using Purpose = Breakpoint::Purpose;

/// Between the SIGTERM of Slurm or a launcher, and its SIGKILL.
constexpr Duration longest_grace = 10min;

constexpr std::string_view runs_leak_check = "LeakSanitizer cannot run under a tracer";

}  // namespace

Watcher::Watcher(EventLoop& loop, InspectionClient& inspector, const Plan& plan, Events events)
    : loop_(loop),
      inspector_(inspector),
      program_(plan.program),
      seeks_stop_(!plan.stop_at.empty()),
      condition_(plan.stop_at.condition),
      failures_goal_(plan.keeps_crashed ? Goal::early_failures : Goal::failures),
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
      scans_(loop, tracer_, inspector, plan.stop_at,
             {.on_scan = std::bind_front(&Watcher::handle_scan, this),
              .on_failure = std::bind_front(&Watcher::give_up_on_process, this),
              .on_start = std::bind_front(&Watcher::admit_if_guarded, this)}),
      departure_deadline_(loop),
      sibling_release_(loop) {}

Watcher::Group Watcher::add_watch(const RankWatch& watch) {
    std::erase_if(watches_,
                  [&](const auto& entry) { return entry.second.key == watch.key && is_empty(entry.first); });
    watches_.emplace(++groups_, watch);
    return groups_;
}

bool Watcher::is_empty(Group group) const {
    return tracer_.threads_where([&](const Thread& thread) { return thread.group == group; }).empty();
}

bool Watcher::search(const RankKey& key, const Process& task, Aim aim) {
    const Group group = add_watch({key, Phase::finding_program, task.pid(), aim});
    // If the helper dies, the kernel is to kill the rank at once. A breakpoint that was left would kill it
    // later, with no explanation.
    if (!tracer_.seize(task.pid(), group, seeks_stop_ && aim == Aim::stop)) return false;
    handle_program(*tracer_.find(task.pid()), Moment::stopped);
    if (watches_.at(group).phase != Phase::ending || aim != Aim::stop) task.signal(SIGCONT);
    return true;
}

bool Watcher::follow(const RankKey& key, pid_t process) {
    if (is_tracing(process) || debuggers_.contains(key)) return true;
    seize_launchers(process, add_watch({key, Phase::finding_ranks, process, Aim::release, true}));
    return is_tracing(process);
}

void Watcher::seize_launchers(pid_t process, Group group) {
    tracer_.seize(process, group, false);
    for (const pid_t child : children_of(process)) {
        if (launcher_run_by(child) || (is_wrapper(executable_of(child)) && !claim_of(child)))
            seize_launchers(child, group);
    }
}

bool Watcher::guard(const RankKey& key, pid_t process) {
    if (is_tracing(process) || debuggers_.contains(key)) return true;
    const Group group = add_watch({key, Phase::guarding, process});
    for (const pid_t member : family_of(process)) {
        const Moment moment = ProcessStatus::of(member).state == 'T' ? Moment::stopped : Moment::running;
        watches_.at(group).has_launcher |= events_.on_launched && launcher_run_by(member);
        if (tracer_.seize(member, group, false))
            scans_.begin(member, events_.on_failure ? failures_goal_ : Goal::nothing, moment);
    }
    return is_tracing(process);
}

void Watcher::handle_birth(const Thread& parent, const Thread& child) {
    const RankWatch& watch = watches_.at(parent.group);
    if (watch.phase != Phase::finding_stop) {
        if (child.process == parent.process) scans_.refresh(parent);
    } else if (watch.uses_ptrace && child.process != parent.process) {
        tracer_.let_go(child.id);
        hold_until_others_have_left(parent);
    }
}

void Watcher::handle_exec(const Thread& thread) {
    const pid_t process = thread.id;
    scans_.end(process);
    if (watches_.at(thread.group).has_launcher && !thread.is_leaving()) adopt_if_launched(thread);
    if (!processor::is_64_bit(process)) return give_up_on_process(thread, "it is a 32-bit program");
    if (RepeatedExec::is_needed(process)) {
        give_up_on_process(thread, "it is setuid or execute-only");
        return tracer_.let_go_with_privileges(process);
    }
    if (thread.is_leaving()) return;
    handle_program(thread, Moment::exec);
    const RankWatch& watch = watches_.at(thread.group);
    // The pid is safe: it is our tracee.
    if (watch.phase == Phase::ending && watch.aim == Aim::stop) kill(process, SIGSTOP);
}

void Watcher::adopt_if_launched(const Thread& thread) {
    const auto claim = claim_of(thread.id);
    if (!claim) return;
    RankWatch& parent = watches_.at(thread.group);
    if (!std::exchange(parent.has_ranks, true)) {
        parent.phase == Phase::guarding ? events_.on_launcher(parent.key) : take_as_launcher(thread.group);
    }
    const auto aim = events_.on_launched(*claim, thread.id);
    if (aim)
        tracer_.move_to_group(
            thread.id, add_watch({{claim->launch, claim->rank}, Phase::finding_program, thread.id, *aim}));
}

void Watcher::handle_program(const Thread& thread, Moment moment) {
    const pid_t process = thread.id;
    RankWatch& watch = watches_.at(thread.group);
    const std::string program = executable_of(process);
    const bool is_launcher = events_.on_launched && launcher_run_by(process);
    watch.has_launcher |= is_launcher;
    if (watch.phase == Phase::finding_stop && process == watch.process) watch.phase = Phase::finding_program;
    const bool is_the_rank = watch.phase == Phase::finding_program && is_sought(watch, process);
    if (is_launcher && (process == watch.process || (is_the_rank && program_.empty())))
        take_as_launcher(thread.group);

    // srun watches its own step, and tools attach to it. Without crash reports, only Yama needs a program
    // traced.
    const bool is_of_no_interest = watch.phase == Phase::finding_ranks
                                       ? is_one_of(file_name(program), "srun sdebug")
                                       : watch.phase == Phase::guarding && !events_.on_failure &&
                                             !is_under_yama_ && !is_launcher && !is_wrapper(program);
    if (is_of_no_interest) return tracer_.let_go(process);
    if (!is_the_rank || is_launcher) {
        const bool guards = watch.phase == Phase::guarding && events_.on_failure;
        return scans_.begin(process, guards ? failures_goal_ : Goal::nothing, moment);
    }
    const bool is_task = process == watch.process && watch.key.launch.empty();
    const bool must_admit = is_under_yama_ && !is_task;
    if (!must_admit || admit_debuggers_now(process))
        take_as_rank(thread.group, process, must_admit ? Moment::stopped : moment);
}

bool Watcher::is_sought(const RankWatch& watch, pid_t process) const {
    if (watch.is_identified && process == watch.process) return !is_container_starter(executable_of(process));
    if (!program_.empty()) return runs_program(process, program_);
    return process == watch.process ? !is_container_starter(executable_of(process))
                                    : is_containers_program(process);
}

void Watcher::take_as_launcher(Group group) {
    RankWatch& watch = watches_.at(group);
    if (watch.phase == Phase::finding_stop && is_tracing(watch.process)) {
        tracer_.find(watch.process)->breakpoints->remove_all();
        scans_.end(watch.process);
    }
    watch.phase = Phase::finding_ranks;
    watch.aim = Aim::release;
    events_.on_launcher(watch.key);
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
    watch.is_identified = true;
    events_.on_identified(watch.key, process);
    const bool stays_traced = watch.aim == Aim::guard || (watch.aim == Aim::stop && seeks_stop_);
    if (!stays_traced) return end_watch(group, Outcome::arrived);
    watch.phase = watch.aim == Aim::guard ? Phase::guarding : Phase::finding_stop;
    tracer_.let_go_all(
        [&](const Thread& thread) { return thread.group == group && thread.process != process; });
    scans_.begin(process, watch.aim == Aim::guard ? failures_goal_ : Goal::stop, moment);
    if (watch.aim == Aim::guard) events_.on_ended(watch.key, Outcome::arrived);
}

void Watcher::handle_scan(const Thread& thread, const ProgramScan& scan, bool is_at_exec) {
    RankWatch& watch = watches_.at(thread.group);
    if (scan.has_capabilities && is_at_exec) {
        give_up_on_process(thread, "it has file capabilities");
        return tracer_.let_go_with_privileges(thread.id);
    }
    if (thread.is_leaving()) return;
    if (watch.phase == Phase::finding_stop && thread.process == watch.process) {
        watch.uses_ptrace = scan.uses_ptrace;
    } else if (scan.checks_leaks) {
        return give_up_on_process(thread, runs_leak_check);
    } else if (scan.uses_ptrace) {
        return watch.phase == Phase::finding_stop ? give_up_on_process(thread, "it uses ptrace itself")
                                                  : yield_to_debugger(thread);
    }
    for (const Breakpoint& breakpoint : scan.breakpoints) thread.breakpoints->plant(thread.id, breakpoint);
    stop_was_found_ |= thread.breakpoints->has(Purpose::stop);
    if (!scan.refusal.empty() && !thread.breakpoints->has(Purpose::stop))
        events_.on_refusal(watch.key, scan.refusal);
    if (thread.breakpoints->has(Purpose::mpi_abort)) scans_.end(thread.process);
}

void Watcher::handle_breakpoint(const Thread& thread, const Breakpoint& breakpoint) {
    const Purpose purpose = breakpoint.purpose;
    const RankWatch& watch = watches_.at(thread.group);
    if (purpose >= Purpose::mpi_abort && purpose <= Purpose::python_exception)
        return handle_fatal(thread, thread.fatal_events.at_breakpoint(purpose));
    if (purpose == Purpose::program_entry) return scans_.rescan(thread);
    if (thread.process != watch.process) return;  // A child that shares its memory.
    if (purpose == Purpose::leak_check) return give_up_on_process(thread, runs_leak_check);
    // The loader holds its lock, so no other thread can pass this place while the breakpoint is out.
    if (purpose == Purpose::loader_event) return scans_.refresh(thread);
    condition_.empty() ? arrive(thread, breakpoint.spot) : check_condition(thread, breakpoint.spot);
}

/// A rank also stops where its condition has no value, because it might have held.
void Watcher::check_condition(const Thread& thread, SourceSpot spot) {
    constexpr Duration patience = 5min;
    const RankKey key = watches_.at(thread.group).key;
    const CheckCondition question{thread.process, key.rank,
                                  processor::read_all_registers(thread.id).value_or(Registers()), spot,
                                  condition_};
    tracer_.hold(thread.id, Hold::condition);
    inspector_.ask(question, patience, [this, key, spot, id = thread.id](const InspectionAnswer& answer) {
        if (!tracer_.is_held(id, Hold::condition)) return;  // It has been killed.
        const auto* failure = std::get_if<InspectionFailure>(&answer);
        if (const Thread& held = *tracer_.find(id);
            !held.is_leaving() && (failure != nullptr || std::get<ConditionChecked>(answer).holds)) {
            if (failure != nullptr)
                events_.on_notice(key,
                                  "it has stopped because the condition has no value: " + failure->reason);
            arrive(held, spot);
        }
        tracer_.release(id, Hold::condition);
    });
}

void Watcher::arrive(const Thread& thread, SourceSpot spot) {
    end_watch(thread.group, Outcome::arrived);
    tracer_.stop_here(thread.id, spot);
}

void Watcher::handle_fatal(const Thread& thread, const FatalEvent& event) {
    const RankWatch& watch = watches_.at(thread.group);
    const bool is_signal = event.kind == FatalEvent::Kind::signal;
    // Threads often fault together. The others will do so again when the process is continued.
    if (thread.detach_mode() == DetachMode::stopped && is_signal) return tracer_.set_signal(thread.id, 0);
    // --debugger-program says which process is the rank, and it has not started yet.
    if (thread.is_leaving() || (watch.phase == Phase::finding_program && thread.process != watch.process))
        return;
    // A launcher's status only repeats that of a rank.
    if (watch.phase == Phase::finding_ranks || (watch.has_ranks && event.ends_with_a_status())) return;
    // Every thread stops for a SIGKILL.
    if (event.is_sigkill() && thread.id != thread.process) return;
    if (tracer_.is_held(thread.id, Hold::siblings_failure)) return tracer_.hold(thread.id, Hold::failure);

    const bool has_mpi = thread.breakpoints->has(Purpose::mpi_abort);
    const bool was_warned =
        thread.asked_to_end && std::chrono::steady_clock::now() - *thread.asked_to_end < longest_grace;
    if (!events_.on_failure(
            {watch.key, thread.process, thread.id, watch.process, has_mpi, was_warned, event}))
        return;
    tracer_.hold(thread.id, Hold::failure);
    if (!is_signal) return;  // MPI_Abort needs MPI's threads, and an exception ends nothing yet.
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

std::optional<RankKey> Watcher::hand_over(pid_t process) {
    const auto threads = tracer_.threads_where(
        [&](const Thread& thread) { return thread.process == process && !thread.is_leaving(); });
    if (threads.empty()) return std::nullopt;
    const Group group = tracer_.find(threads.front())->group;
    RankWatch& watch = watches_.at(group);
    kill(process, SIGSTOP);
    watch.process = process;
    events_.on_identified(watch.key, process);
    end_watch(group, Outcome::stopped);
    return watch.key;
}

void Watcher::release_all(bool ends_searches) {
    for (const auto& [group, watch] : watches_) {
        if (watch.phase == Phase::guarding || (ends_searches && watch.phase < Phase::guarding))
            end_watch(group, Outcome::released);
    }
}

void Watcher::forget(const std::string& launch) {
    tracer_.let_go_all([&](const Thread& thread) { return watches_.at(thread.group).key.launch == launch; });
    std::erase_if(watches_, [&](const auto& entry) {
        return entry.second.key.launch == launch && is_empty(entry.first);
    });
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
    const bool stops = outcome == Outcome::stopped || (outcome == Outcome::arrived && watch.aim == Aim::stop);
    if (stops)
        tracer_.let_go_all([&](const Thread& thread) { return thread.process == watch.process; },
                           DetachMode::stopped);
    tracer_.let_go_all([&](const Thread& thread) { return thread.group == group; });
}

void Watcher::give_up_on_process(const Thread& thread, std::string_view why) {
    if (!thread.is_leaving()) {
        events_.on_notice(watches_.at(thread.group).key,
                          fmt::format("{} is not watched, because {}", program_name(thread.process), why));
    }
    tracer_.let_go_all([&](const Thread& other) { return other.process == thread.process; });
}

/// It may attach to any process of the rank, as when a signal handler runs gdb to print a backtrace.
void Watcher::yield_to_debugger(const Thread& thread) {
    const RankWatch& watch = watches_.at(thread.group);
    events_.on_notice(watch.key, fmt::format("it is not watched while {} runs, which uses ptrace itself",
                                             program_name(thread.process)));
    if (watch.phase == Phase::guarding || watch.phase == Phase::finding_ranks) {
        RanksDebugger& debugger =
            debuggers_.try_emplace(watch.key, RanksDebugger{Process(thread.process)}).first->second;
        debugger.exit.emplace(loop_, debugger.process.pidfd(), [this, key = watch.key] {
            debuggers_.erase(key);
            events_.on_free(key);
            events_.on_progress();
        });
    }
    tracer_.let_go_all([&](const Thread& other) { return other.group == thread.group; });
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
    events_.on_ended(watch.key, watch.outcome);
}

std::vector<pid_t> Watcher::stopped_processes() const {
    std::vector<pid_t> processes;
    for (const pid_t thread : tracer_.threads_where(&Thread::is_group_stopped))
        processes.push_back(tracer_.find(thread)->process);
    return processes;
}

}  // namespace debugger_stop
