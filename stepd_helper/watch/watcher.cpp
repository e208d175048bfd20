#include "stepd_helper/watch/watcher.hpp"

#include <linux/kcmp.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "debugger_stop/error.hpp"
#include "debugger_stop/ptrace.hpp"
#include "stepd_helper/watch/admit_debuggers.hpp"

namespace debugger_stop {
namespace {

using Kind = WaitStatus::Kind;

Fd open_child_signals() {
    const sigset_t child = signal_set({SIGCHLD});
    return Fd(check(signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
}

pid_t event_message(pid_t thread) {
    unsigned long message = 0;
    _PTRACE(PTRACE_GETEVENTMSG, thread, 0, &message);
    return static_cast<pid_t>(message);
}

/// The kind of event is only a good guess: it depends on the child's exit signal, and not on CLONE_VM.
bool shares_memory(pid_t parent, pid_t child, int event) {
    const long order = syscall(SYS_kcmp, parent, child, KCMP_VM, 0, 0);
    return order < 0 ? event != PTRACE_EVENT_FORK : order == 0;
}

bool runs_setuid_program(pid_t process) {
    struct stat program {};
    return stat(fmt::format("/proc/{}/exe", process).c_str(), &program) == 0 &&
           (program.st_mode & (S_ISUID | S_ISGID)) != 0;
}

}  // namespace

Watcher::Watcher(EventLoop& loop, std::string program, const std::string& function, Events events)
    : program_(std::move(program)),
      events_(std::move(events)),
      child_signals_(open_child_signals()),
      watch_(loop, child_signals_.get(), [this] { collect_stops(); }),
      thaw_(loop) {
    if (!function.empty()) quest_.emplace(binaries_, function);
}

Watcher::~Watcher() {
    for (const auto& [thread, tracee] : tracees_) {
        if (tracee.breakpoints) tracee.breakpoints->remove_all();
    }
}

bool Watcher::watch(Rank rank, const Process& task, bool is_to_stop) {
    // Should we die, a breakpoint would kill the rank later, with no word of why. Better at once, as srun
    // expects.
    const unsigned options = trace_options() | (quest_ && is_to_stop ? PTRACE_O_EXITKILL : 0);
    if (_PTRACE(PTRACE_SEIZE, task.pid(), 0, options) != 0) return false;
    Hunt& hunt = hunts_.emplace_back(Hunt{rank, task.pid(), is_to_stop});
    tracees_[task.pid()] = {&hunt, task.pid()};
    if (program_.empty() || runs_program(task.pid(), program_)) take_as_quarry(hunt, task.pid());
    if (!hunt.is_leaving || !is_to_stop) task.signal(SIGCONT);
    return true;
}

unsigned Watcher::trace_options() const {
    return PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
           PTRACE_O_TRACESYSGOOD | (events_.on_casualty ? PTRACE_O_TRACEEXIT : 0);
}

bool Watcher::guard(Rank rank, pid_t process) {
    if (is_tracing(process)) return true;
    Hunt& hunt = hunts_.emplace_back(Hunt{.rank = rank, .task = process, .is_guard = true});
    for (const pid_t member : family_of(process)) {
        // A thread that is not ours yet may start another. An untraced one would die of a breakpoint.
        std::vector<pid_t> seized;
        for (std::size_t before = SIZE_MAX; before != seized.size();) {
            before = seized.size();
            for (const pid_t thread : threads_of(member)) {
                if (_PTRACE(PTRACE_SEIZE, thread, 0, trace_options()) == 0) seized.push_back(thread);
            }
        }
        const auto breakpoints = seized.empty() ? nullptr : break_at_mpi_abort(member);
        for (const pid_t thread : seized) tracees_[thread] = {&hunt, member, breakpoints};
    }
    return is_tracing(process);
}

std::shared_ptr<Breakpoints> Watcher::break_at_mpi_abort(pid_t process) {
    return events_.on_casualty ? std::make_shared<Breakpoints>(process, mpi_abort_) : nullptr;
}

void Watcher::collect_stops() {
    signalfd_siginfo ignored{};
    while (read(child_signals_.get(), &ignored, sizeof ignored) > 0) {
    }
    // A bounded batch, so that a busy rank cannot keep us from our other work.
    for (int batch = 0; batch < 1000; ++batch) {
        int status = 0;
        const pid_t thread = waitpid(-1, &status, __WALL | WNOHANG);
        if (thread <= 0) return events_.on_progress();
        handle(thread, WaitStatus(status));
    }
    kill(getpid(), SIGCHLD);
    events_.on_progress();
}

void Watcher::handle(pid_t thread, WaitStatus status) {
    if (status.kind() == Kind::ended) return forget(thread);
    const auto known = tracees_.find(thread);
    if (known == tracees_.end() && status.event() == PTRACE_EVENT_EXIT) {
        // It was killed before its parent could tell of it.
        ptrace_detach(thread);
        return forget(thread);
    }
    if (known == tracees_.end()) {
        unannounced_.insert_or_assign(thread, status);
        return release_strays();
    }
    Tracee& tracee = known->second;
    tracee.is_group_stopped = status.kind() == Kind::group_stop;
    // A tracee wakes up even for a signal that it ignores.
    if (status.kind() != Kind::group_stop) processor::restart_interrupted_call(thread);
    tracee.held_at.reset();
    if (tracee.on_held || (frozen_.contains(tracee.process) && status.event() != PTRACE_EVENT_EXIT)) {
        tracee.held_at = status;
        if (tracee.on_held) std::exchange(tracee.on_held, {})();
        return;
    }

    // Whatever stop ends a step, the breakpoint goes back. If the instruction has not run, it is hit again.
    const bool awaits_its_step = tracee.stepping_over && status.kind() != Kind::signal_stop;
    if (awaits_its_step && status.event() == PTRACE_EVENT_STOP &&
        ProcessStatus::of(thread).pending.has(SIGTRAP)) {
        ptrace_resume(thread);
        return;
    }
    const auto stepped_over = std::exchange(tracee.stepping_over, {});
    if (stepped_over && tracee.breakpoints) tracee.breakpoints->put_back(*stepped_over);

    if (status.signal_to_pass() == SIGTRAP && handle_trap(thread, stepped_over)) return;
    const int event = status.event();
    const bool needs_admission =
        std::exchange(tracee.is_new_fork, false) && is_under_yama_ && tracee.hunt->is_guard;
    if (needs_admission && event == PTRACE_EVENT_STOP && !admit_debuggers(thread, FirstStop::after_fork))
        return;
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        handle_birth(tracee, thread, event);
    if (event == PTRACE_EVENT_EXEC) handle_exec(thread);

    const auto go_on = [this, thread, status] { move_on(thread, status, status.signal_to_pass()); };
    if (!events_.on_casualty) return go_on();
    const auto downfall = event == PTRACE_EVENT_EXIT ? downfalls_.at_exit(thread, event_message(thread))
                                                     : downfalls_.at_signal(thread, status.signal_to_pass());
    // Threads often fault together. The others will do so again when the process is continued.
    if (downfall && tracee.hunt->is_kept && tracee.process == tracee.hunt->quarry)
        return move_on(thread, status, 0);
    if (!hold_as_casualty(thread, downfall, go_on)) go_on();
}

bool Watcher::hold_as_casualty(pid_t thread, const std::optional<Downfall>& downfall, Callback fall) {
    Tracee& tracee = tracees_.at(thread);
    const Hunt& hunt = *tracee.hunt;
    if (!downfall || tracee.is_leaving) return false;
    if (!events_.on_casualty({hunt.rank, tracee.process, thread,
                              tracee.process == hunt.task || tracee.process == hunt.quarry, *downfall}))
        return false;
    tracee.fall = std::move(fall);
    if (downfall->kind != Downfall::Kind::signal) return true;  // MPI_Abort needs MPI's threads.
    frozen_.insert(tracee.process);
    for (const auto& [other, sibling] : tracees_) {
        if (sibling.process == tracee.process && other != thread) _PTRACE(PTRACE_INTERRUPT, other, 0, 0);
    }
    return true;
}

bool Watcher::holds_a_casualty() const {
    return std::ranges::any_of(tracees_, [](const auto& entry) { return entry.second.fall != nullptr; });
}

void Watcher::let_fall(pid_t thread) {
    const auto known = tracees_.find(thread);
    if (known == tracees_.end() || !known->second.fall) return;
    // The signal gets a head start on the other threads, which it normally kills where they are.
    to_thaw_.insert(known->second.process);
    thaw_.after(std::chrono::seconds(1), [this] {
        for (const pid_t process : std::exchange(to_thaw_, {})) thaw(process);
    });
    std::exchange(known->second.fall, {})();
}

void Watcher::thaw(pid_t process) {
    frozen_.erase(process);
    for (const pid_t thread : threads_of(process)) release(thread);
}

bool Watcher::keep(pid_t thread) {
    const auto known = tracees_.find(thread);
    if (known == tracees_.end() || known->second.is_leaving || !std::exchange(known->second.fall, {}))
        return false;
    const pid_t process = known->second.process;
    known->second.hunt->is_kept = true;
    kill(process, SIGSTOP);
    let_go_of(*known->second.hunt, process);
    move_on(thread, WaitStatus(W_STOPCODE(SIGTRAP)), SIGSTOP);
    thaw(process);
    return true;
}

void Watcher::handle_birth(const Tracee& parent, pid_t parent_thread, int event) {
    const pid_t child = event_message(parent_thread);
    Hunt& hunt = *parent.hunt;
    const bool has_own_memory = !shares_memory(parent_thread, child, event);
    if (has_own_memory && parent.breakpoints) parent.breakpoints->remove_from_copy(child);
    // After vfork a child runs among our breakpoints, until it executes something.
    const bool is_of_no_interest = has_own_memory && hunt.quarry != 0 && !hunt.is_guard;
    const pid_t process = ProcessStatus::of(child).process;
    if (process == 0) return;  // It has been killed already.
    tracees_[child] = {&hunt, process, has_own_memory ? nullptr : parent.breakpoints,
                       parent.is_leaving || is_of_no_interest};
    tracees_[child].is_new_fork = event == PTRACE_EVENT_FORK;
    if (const auto early = unannounced_.extract(child)) handle(child, early.mapped());
}

void Watcher::handle_exec(pid_t thread) {
    // A thread that executes takes the main thread's id, and its own is never heard of again.
    if (const pid_t former = event_message(thread); former != thread) tracees_.erase(former);
    Tracee& tracee = tracees_.at(thread);
    Hunt& hunt = *tracee.hunt;
    if (runs_setuid_program(thread)) {
        events_.on_notice(
            hunt.rank, fmt::format("the setuid program {} runs without its privileges, because it is watched",
                                   Process(thread).executable()));
    }
    tracee.breakpoints.reset();
    if (tracee.is_leaving) return;
    if (hunt.is_guard) {
        if (thread != hunt.task && is_under_yama_ && !admit_debuggers(thread, FirstStop::after_exec)) return;
        tracee.breakpoints = break_at_mpi_abort(thread);
    } else if (hunt.quarry == thread) {
        take_as_quarry(hunt, thread);
    } else if (hunt.quarry != 0) {
        tracee.is_leaving = true;
    } else if (runs_program(thread, program_) &&
               (thread == hunt.task || admit_debuggers(thread, FirstStop::after_exec))) {
        take_as_quarry(hunt, thread);
        if (hunt.is_leaving && hunt.is_to_stop) kill(thread, SIGSTOP);  // The pid is safe: it is our tracee.
    }
}

void Watcher::take_as_quarry(Hunt& hunt, pid_t process) {
    const bool is_first = std::exchange(hunt.quarry, process) == 0;
    events_.on_identified(hunt.rank, process);
    if (!quest_ || !hunt.is_to_stop) {
        hunt.has_arrived = true;
        return leave(hunt);
    }
    tracees_.at(process).breakpoints = std::make_shared<Breakpoints>(process, *quest_);
    if (is_first) leave(hunt, process);
}

bool Watcher::handle_trap(pid_t thread, std::optional<Address> stepped_over) {
    Tracee& tracee = tracees_.at(thread);
    Hunt& hunt = *tracee.hunt;
    const WaitStatus trap(W_STOPCODE(SIGTRAP));
    if (stepped_over) {
        move_on(thread, trap, 0);
        return true;
    }
    auto registers = processor::read_registers(thread);
    if (!registers || !tracee.breakpoints) return false;
    registers->pc -= processor::trap_overshoot;
    const auto purpose = tracee.breakpoints->purpose_at(registers->pc);
    if (!purpose) return false;
    processor::write_registers(thread, *registers);

    if (tracee.is_leaving) {
        move_on(thread, trap, 0);
    } else if (purpose == Breakpoints::Purpose::function && hunt.is_guard) {
        const auto go_on = [this, thread, pc = registers->pc] { step_over(thread, pc); };
        if (!hold_as_casualty(thread, Downfall{Downfall::Kind::mpi_abort}, go_on)) go_on();
    } else if (purpose == Breakpoints::Purpose::function && tracee.process == hunt.quarry) {
        hunt.has_arrived = true;
        leave(hunt);
        move_on(thread, trap, SIGSTOP);  // Delivered before it can run another instruction.
    } else {
        // The loader holds its lock, so no other thread can pass this place while the breakpoint is out.
        if (purpose == Breakpoints::Purpose::loader_event) tracee.breakpoints->update(thread);
        step_over(thread, registers->pc);
    }
    return true;
}

void Watcher::step_over(pid_t thread, Address breakpoint) {
    Tracee& tracee = tracees_.at(thread);
    tracee.breakpoints->lift(breakpoint);
    tracee.stepping_over = breakpoint;
    _PTRACE(PTRACE_SINGLESTEP, thread, 0, 0);
}

void Watcher::leave(Hunt& hunt, pid_t except_process) {
    if (except_process == 0) hunt.is_leaving = true;
    for (auto& [thread, tracee] : tracees_) {
        if (tracee.hunt != &hunt || tracee.process == except_process) continue;
        tracee.is_leaving = true;
        if (tracee.breakpoints) tracee.breakpoints->remove_all();
        _PTRACE(PTRACE_INTERRUPT, thread, 0, 0);
    }
}

void Watcher::move_on(pid_t thread, WaitStatus status, int signal) {
    const Tracee& tracee = tracees_.at(thread);
    // A thread may have hit a breakpoint just before it was asked to stop. Untraced, it would die of that.
    const bool has_trap_pending = tracee.is_leaving && status.kind() != Kind::signal_stop &&
                                  tracee.breakpoints && ProcessStatus::of(thread).pending.has(SIGTRAP) &&
                                  !ProcessStatus::of(thread).blocked.has(SIGTRAP);
    if (tracee.is_leaving && !has_trap_pending) {
        if (ptrace_detach(thread, signal)) forget(thread);
    } else if (status.kind() == Kind::group_stop && !has_trap_pending) {
        _PTRACE(PTRACE_LISTEN, thread, 0, 0);
    } else {
        ptrace_resume(thread, signal);
    }
}

/// A parent that is killed in the middle of a fork never tells of its child.
void Watcher::release_strays() {
    std::erase_if(unannounced_, [&](const auto& stray) {
        const ProcessStatus status = ProcessStatus::of(stray.first);
        const auto may_tell = [&](const auto& entry) {
            return entry.second.process == status.process || entry.second.process == status.parent;
        };
        return std::ranges::none_of(tracees_, may_tell) &&
               ptrace_detach(stray.first, stray.second.signal_to_pass());
    });
}

void Watcher::forget(pid_t thread) {
    unannounced_.erase(thread);
    downfalls_.forget(thread);
    const auto gone = tracees_.extract(thread);
    if (!gone) return;
    release_strays();

    Hunt& hunt = *gone.mapped().hunt;
    // A main thread that has called pthread_exit never stops again.
    const auto keeps_it = [&](const auto& entry) {
        return entry.second.process == hunt.quarry && ProcessStatus::of(entry.first).state != 'Z';
    };
    if (!hunt.has_arrived || std::ranges::any_of(tracees_, keeps_it)) return;
    hunt.has_arrived = false;
    events_.on_arrived(hunt.rank, hunt.was_given_up);
}

std::vector<pid_t> Watcher::stopped_processes() const {
    std::vector<pid_t> processes;
    for (const auto& [thread, tracee] : tracees_) {
        if (tracee.is_group_stopped) processes.push_back(tracee.process);
    }
    return processes;
}

std::optional<Rank> Watcher::give_up(pid_t process) {
    const auto known = tracees_.find(process);
    if (known == tracees_.end() || known->second.is_leaving) return std::nullopt;
    Hunt& hunt = *known->second.hunt;
    if (!hunt.is_guard) events_.on_notice(hunt.rank, "a debugger has taken over, so the watch has ended");
    kill(process, SIGSTOP);
    const Rank rank = hunt.rank;
    let_go_of(hunt, process);
    return rank;
}

void Watcher::let_go_of(Hunt& hunt, pid_t process) {
    events_.on_identified(hunt.rank, process);
    hunt.quarry = process;
    hunt.has_arrived = hunt.was_given_up = true;
    leave(hunt);
}

bool Watcher::runs_freely(pid_t process) const {
    const auto known = tracees_.find(process);
    if (known != tracees_.end()) return !known->second.is_group_stopped;
    const RankState state = Process(process).state();
    return state != RankState::stopped && state != RankState::traced;
}

std::string Watcher::pause(pid_t thread, const Look& look) const {
    const auto known = tracees_.find(thread);
    if (known != tracees_.end() && (known->second.fall || known->second.held_at))
        return look_at_stopped(thread, look);
    const bool is_ours = known != tracees_.end() || ProcessStatus::of(thread).tracer == getpid();
    std::string obstacle = is_ours ? pause_own_tracee(thread, look) : pause_by_attaching(thread, look);
    kill(getpid(), SIGCHLD);  // Waiting for one thread may have swallowed the news of another.
    return obstacle;
}

bool Watcher::hold(pid_t thread, Callback on_held) {
    const auto known = tracees_.find(thread);
    if (known == tracees_.end() || known->second.on_held || known->second.held_at) return false;
    known->second.on_held = std::move(on_held);
    _PTRACE(PTRACE_INTERRUPT, thread, 0, 0);
    return true;
}

void Watcher::release(pid_t thread) {
    const auto known = tracees_.find(thread);
    if (known == tracees_.end()) return;
    known->second.on_held = {};
    if (const auto status = std::exchange(known->second.held_at, {})) handle(thread, *status);
    events_.on_progress();
}

}  // namespace debugger_stop
