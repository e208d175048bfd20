#include "debugger_stop/tracer/tracer.hpp"

#include <linux/kcmp.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/ptrace.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;
using Kind = WaitStatus::Kind;

Fd open_child_signals() {
    const sigset_t child = signal_set({SIGCHLD});
    return Fd(check(signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
}

/// si_pid is 0 if there is no news.
siginfo_t poll_news(idtype_t type, pid_t id, int options) {
    siginfo_t news{};
    waitid(type, id, &news, options | WNOHANG | __WALL);
    return news;
}

/// Stops come in bursts, such as the four in a thread's life. Going to sleep between them costs more than
/// handling them.
constexpr auto linger = 50us;

/// Leaves the news with the kernel.
siginfo_t await_news(std::chrono::microseconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (true) {
        const siginfo_t news = poll_news(P_ALL, 0, WEXITED | WNOWAIT);
        if (news.si_pid != 0 || std::chrono::steady_clock::now() >= deadline) return news;
        sched_yield();
    }
}

void interrupt(pid_t thread) { _PTRACE(PTRACE_INTERRUPT, thread, 0, 0); }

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

bool has_trap_pending(pid_t thread) {
    const ProcessStatus status = ProcessStatus::of(thread);
    return status.pending.has(SIGTRAP) && !status.blocked.has(SIGTRAP);
}

}  // namespace

Tracer::Tracer(EventLoop& loop, Events events)
    : loop_(loop),
      events_(std::move(events)),
      child_signals_(open_child_signals()),
      watch_(loop, child_signals_.get(), [this] { collect_stops(); }),
      unannounced_check_(loop) {}

bool Tracer::seize(pid_t process, Group group, bool dies_with_us) {
    const unsigned options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                             PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD |
                             (events_.on_fatal ? PTRACE_O_TRACEEXIT : 0) |
                             (dies_with_us ? PTRACE_O_EXITKILL : 0);
    const auto breakpoints = std::make_shared<Breakpoints>();
    const std::size_t at_first = tracees_.size();
    // A thread that is not ours yet may start another. An untraced one would die of a breakpoint.
    for (std::size_t before = SIZE_MAX; std::exchange(before, tracees_.size()) != tracees_.size();) {
        for (const pid_t thread : threads_of(process)) {
            if (_PTRACE(PTRACE_SEIZE, thread, 0, options) == 0)
                tracees_.try_emplace(thread, loop_,
                                     Thread{ThreadControl(), thread, process, group, breakpoints});
        }
    }
    return tracees_.size() > at_first;
}

Tracer::Tracee* Tracer::tracee(pid_t thread) {
    const auto found = tracees_.find(thread);
    return found != tracees_.end() ? &found->second : nullptr;
}

const Tracer::Thread* Tracer::find(pid_t thread) const {
    const auto found = tracees_.find(thread);
    return found != tracees_.end() ? &found->second : nullptr;
}

std::vector<pid_t> Tracer::threads_where(const std::function<bool(const Thread&)>& condition) const {
    std::vector<pid_t> threads;
    for (const auto& [id, thread] : tracees_) {
        if (condition(thread)) threads.push_back(id);
    }
    return threads;
}

void Tracer::move_to_group(pid_t process, Group group) {
    if (Tracee* moved = tracee(process)) moved->group = group;
}

void Tracer::hold(pid_t thread, Hold reason, Callback on_held) {
    Tracee* held = tracee(thread);
    if (held == nullptr) return;
    if (held->add_hold(reason)) interrupt(thread);
    if (!on_held) return;
    held->state() == State::held ? on_held() : held->on_held.push_back(std::move(on_held));
}

void Tracer::release(pid_t thread, Hold reason) {
    if (!is_held(thread, reason)) return;
    Tracee& held = tracees_.at(thread);
    held.remove_hold(reason);
    if (!held.is_held_for(Hold::look)) held.on_held.clear();
    if (held.state() == State::held) move_on(held);
    if (reason != Hold::turn) give_turns_soon();
}

bool Tracer::is_held(pid_t thread, Hold reason) const {
    const Thread* found = find(thread);
    return found != nullptr && found->is_held_for(reason);
}

void Tracer::set_signal(pid_t thread, int signal) {
    if (Tracee* stopped = tracee(thread)) stopped->set_signal(signal);
}

void Tracer::let_go(pid_t thread, DetachMode mode) {
    if (Tracee* leaving = tracee(thread); leaving != nullptr && leaving->request_detach(mode))
        interrupt(thread);
}

void Tracer::let_go_all(const std::function<bool(const Thread&)>& condition, DetachMode mode) {
    for (const pid_t thread : threads_where(condition)) {
        tracees_.at(thread).breakpoints->remove_all();
        let_go(thread, mode);
    }
    give_turns_soon();
}

void Tracer::stop_here(pid_t thread, SourceSpot spot) {
    const Thread* arrived = find(thread);
    if (arrived == nullptr) return;
    ArrivalMark::write(thread, spot);
    let_go_all([process = arrived->process](const Thread& other) { return other.process == process; },
               DetachMode::stopped);
    set_signal(thread, SIGSTOP);  // Delivered before it can run another instruction.
}

void Tracer::let_go_with_privileges(pid_t thread) {
    if (Tracee* leaving = tracee(thread)) leaving->repeated_exec.emplace(thread);
    let_go(thread);
}

void Tracer::collect_stops() {
    signalfd_siginfo ignored{};
    std::ignore = read(child_signals_.get(), &ignored, sizeof ignored);
    // A bounded batch, so that a busy rank cannot keep us from our other work.
    for (int batch = 0; batch < 1000; ++batch) {
        const siginfo_t news = await_news(batch > 0 ? linger : 0us);
        if (news.si_pid == 0) return events_.on_progress();
        handle(news.si_pid, WaitStatus(news));
        give_turns();
    }
    kill(getpid(), SIGCHLD);
    events_.on_progress();
}

void Tracer::handle(pid_t thread, WaitStatus status) {
    if (const Tracee* ended = status.kind() == Kind::ended ? tracee(thread) : nullptr)
        prepare_for_sigchld(*ended);
    // After an exec in another thread than the first, ptrace refuses all requests until the stop is taken.
    if (status.kind() == Kind::ended || status.event() == PTRACE_EVENT_EXEC) {
        const siginfo_t news = poll_news(P_PID, thread, WEXITED);
        if (news.si_pid != 0) status = WaitStatus(news);
    }
    Tracee* known = tracee(thread);
    if (known == nullptr && status.event() == PTRACE_EVENT_EXEC) known = take_over_main_thread(thread);
    if (known == nullptr) return handle_unknown_thread(thread, status);
    if (status.kind() == Kind::ended) return forget(thread);

    handle_stop(*known, known->did_stop(status));
    move_on(*known);
}

/// A thread has executed a program after we had let go of its main thread, and now has that one's id.
Tracer::Tracee* Tracer::take_over_main_thread(pid_t process) {
    const Tracee* former = tracee(event_message(process));
    if (former == nullptr) return nullptr;
    const Thread thread{ThreadControl(State::running, former->detach_mode()), process, former->process,
                        former->group, former->breakpoints};
    return &tracees_.try_emplace(process, loop_, thread).first->second;
}

void Tracer::handle_unknown_thread(pid_t thread, WaitStatus status) {
    if (status.kind() == Kind::ended) {
        unannounced_.erase(thread);
        events_.on_child_ended(thread, status);
    } else if (status.event() == PTRACE_EVENT_EXIT) {  // It was killed before its parent could tell of it.
        unannounced_.erase(thread);
        ptrace_detach(thread);
    } else {
        const siginfo_t news = poll_news(P_PID, thread, WSTOPPED);
        unannounced_.insert_or_assign(thread, news.si_pid != 0 ? WaitStatus(news) : status);
        if (!unannounced_check_.is_set()) unannounced_check_.after(100ms, [this] { detach_unannounced(); });
    }
}

void Tracer::handle_stop(Tracee& tracee, State before) {
    const WaitStatus stop = tracee.stop();
    if (tracee.stepping_over) {
        // An interrupt can come between the step and its trap.
        if (stop.event() == PTRACE_EVENT_STOP && has_trap_pending(tracee.id)) return;
        // Whatever stop ends a step, the breakpoint goes back. If a signal has come before the
        // instruction, it is hit again.
        const Address breakpoint = *std::exchange(tracee.stepping_over, {});
        tracee.breakpoints->put_back(breakpoint);
        if (tracee.signal() == SIGTRAP) return tracee.set_signal(0);
        if (stop.event() == PTRACE_EVENT_STOP &&
            processor::read_registers(tracee.id).value_or(Registers()).pc == breakpoint)
            tracee.at_breakpoint = breakpoint;
    }
    if (tracee.signal() == SIGTRAP && handle_trap(tracee)) return;
    if (before == State::forked && stop.event() == PTRACE_EVENT_STOP) events_.on_forked(tracee);
    if (before == State::forked || before == State::newborn) return;

    std::optional<FatalEvent> fatal;
    switch (stop.event()) {
        case PTRACE_EVENT_FORK:
        case PTRACE_EVENT_VFORK:
        case PTRACE_EVENT_CLONE: return handle_birth(tracee);
        case PTRACE_EVENT_EXEC: return handle_exec(tracee);
        case PTRACE_EVENT_EXIT:
            tracee.call_on_held();
            tracee.remove_all_holds();  // Nothing is to keep a process from being killed.
            fatal = tracee.fatal_events.at_exit(tracee.id, event_message(tracee.id));
            break;
        default:
            if (stop.kind() == Kind::call_stop)
                return tracee.repeated_exec ? tracee.repeated_exec->at_call_stop()
                                            : tracee.waits.at_call_stop();
            const bool is_to_stop = tracee.is_group_stopped() || tracee.detach_mode() == DetachMode::stopped;
            tracee.waits.at_interruption(is_to_stop ? SIGSTOP : tracee.signal());
            if (events_.on_fatal) fatal = tracee.fatal_events.at_signal(tracee.id, tracee.signal());
            if (tracee.signal() != 0 && !fatal) check_is_readable(tracee);
            if (Tracee* first = tracee.signal() == SIGTERM || tracee.signal() == SIGINT
                                    ? this->tracee(tracee.process)
                                    : nullptr)
                first->asked_to_end = std::chrono::steady_clock::now();
    }
    if (fatal) events_.on_fatal(tracee, *fatal);
}

void Tracer::check_is_readable(const Tracee& tracee) const {
    // The kernel checks our rights before the address.
    if (!tracee.is_leaving() && read_memory(tracee.id, 0, 1).empty() && errno == EPERM)
        events_.on_unreadable(tracee);
}

void Tracer::handle_birth(Tracee& parent) {
    const pid_t id = event_message(parent.id);
    const bool is_thread = signal_thread(parent.process, id, 0);
    const bool has_own_memory = !is_thread && !shares_memory(parent.id, id, parent.stop().event());
    if (siginfo_t news{}; !is_thread && waitid(P_PID, id, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return;  // It has been killed, and we have collected its end.
    if (has_own_memory) parent.breakpoints->remove_from_copy(id);

    // After vfork a child runs among our breakpoints, until it executes something.
    const ThreadControl control(
        has_own_memory ? State::forked : State::newborn,
        is_thread ? parent.detach_mode() : std::min(parent.detach_mode(), DetachMode::running));
    const Thread thread{control, id, is_thread ? parent.process : id, parent.group,
                        has_own_memory ? std::make_shared<Breakpoints>() : parent.breakpoints};
    Tracee& child = tracees_.try_emplace(id, loop_, thread).first->second;

    child.parent = is_thread ? 0 : parent.id;
    events_.on_birth(parent, child);
    if (const auto early = unannounced_.extract(id)) handle(id, early.mapped());
    if (!is_thread) check_is_readable(parent);  // Before its SIGCHLD.
}

void Tracer::handle_exec(Tracee& tracee) {
    // A thread that executes takes the main thread's id, and its own is never heard of again.
    if (const pid_t former = event_message(tracee.id); former != tracee.id) forget(former);
    tracee.breakpoints = std::make_shared<Breakpoints>();
    tracee.waits = WaitTracker(loop_, tracee.id);
    tracee.fatal_events = {};
    events_.on_exec(tracee);
}

bool Tracer::handle_trap(Tracee& tracee) const {
    // We set none in hardware, so a debugger that was killed has left it.
    constexpr int in_hardware = 4;  // TRAP_HWBKPT, which glibc 2.28 does not know.
    if (siginfo_t info{};
        _PTRACE(PTRACE_GETSIGINFO, tracee.id, 0, &info) == 0 && info.si_code == in_hardware) {
        processor::clear_debug_registers(tracee.id);
        tracee.set_signal(0);
        return true;
    }
    auto registers = processor::read_registers(tracee.id);
    if (!registers) return false;
    registers->pc -= processor::trap_overshoot;
    const Breakpoint* breakpoint = tracee.breakpoints->find(registers->pc);
    if (breakpoint == nullptr) return false;
    processor::write_registers(tracee.id, *registers);
    tracee.set_signal(0);
    tracee.at_breakpoint = registers->pc;
    if (!tracee.is_leaving()) events_.on_breakpoint(tracee, *breakpoint);
    return true;
}

void Tracer::move_on(Tracee& tracee) {
    using Exec = ThreadControl::Circumstances::Exec;
    using Move = ThreadControl::Move;
    wait_for_turn_if_needed(tracee);
    const Exec exec = !tracee.repeated_exec              ? Exec::none
                      : tracee.repeated_exec->is_ready() ? Exec::ready
                                                         : Exec::being_repeated;
    switch (tracee.next_move(
        {exec, tracee.stepping_over.has_value(), [&] { return has_trap_pending(tracee.id); }})) {
        case Move::none: break;
        case Move::hold: keep_held(tracee); break;
        case Move::resume_and_interrupt: interrupt(tracee.id); [[fallthrough]];
        case Move::resume: resume(tracee); break;
        case Move::resume_to_its_trap: ptrace_resume(tracee.id); break;
        case Move::detach:
            if (ptrace_detach(tracee.id, tracee.signal())) forget(tracee.id);
    }
}

void Tracer::keep_held(Tracee& tracee) {
    const siginfo_t news = poll_news(P_PID, tracee.id, WSTOPPED);
    if (news.si_pid != 0 && WaitStatus(news).event() == PTRACE_EVENT_EXIT &&
        tracee.stop() != WaitStatus(news))
        return handle(tracee.id, WaitStatus(news));
    tracee.call_on_held();
}

void Tracer::Tracee::call_on_held() {
    for (const Callback& callback : std::exchange(on_held, {})) callback();
}

void Tracer::resume(Tracee& tracee) {
    int request = PTRACE_CONT;
    if (tracee.waits.wants_call_stops() || tracee.repeated_exec) request = PTRACE_SYSCALL;
    if (tracee.is_group_stopped() && !tracee.stepping_over) request = PTRACE_LISTEN;
    if (const auto breakpoint = std::exchange(tracee.at_breakpoint, {});
        breakpoint && tracee.breakpoints->lift(*breakpoint)) {
        tracee.stepping_over = breakpoint;
        request = PTRACE_SINGLESTEP;
    }
    _PTRACE(request, tracee.id, 0, tracee.signal());
}

/// A parent gets its SIGCHLD when we collect the child's end. The kernel wakes one of its threads, even if
/// the signal is ignored. Should another thread take the signal first, the woken one returns from its call
/// early and never stops. So unless the kernel's choice is known to be harmless, every thread is made to
/// stop.
void Tracer::prepare_for_sigchld(const Tracee& child) {
    if (child.id != child.process) return;
    const Tracee* parent = tracee(child.parent);
    const bool is_first_choice = parent != nullptr;
    if (!is_first_choice) parent = tracee(ProcessStatus::of(child.id).parent);
    if (parent == nullptr) return;

    const ProcessStatus status = ProcessStatus::of(parent->id);
    if (status.threads <= 1 || !status.ignores(SIGCHLD)) return;
    if (is_first_choice && status.state == 'S' && !status.blocked.has(SIGCHLD)) {
        const auto blocked = BlockedThread::read(parent->id);
        if (blocked && blocked->call && restarts_exactly(parent->id, *blocked->call)) return;
    }
    for (const auto& [id, thread] : tracees_) {
        if (thread.process == parent->process && thread.state() == State::running) interrupt(id);
    }
}

/// A parent that is killed in the middle of a fork never tells of its child.
void Tracer::detach_unannounced() {
    std::erase_if(unannounced_, [&](const auto& stray) {
        const ProcessStatus status = ProcessStatus::of(stray.first);
        const auto may_tell = [&](const Thread& thread) {
            return thread.process == status.process || thread.process == status.parent;
        };
        return threads_where(may_tell).empty() && ptrace_detach(stray.first, stray.second.signal_to_pass());
    });
    if (!unannounced_.empty()) unannounced_check_.after(100ms, [this] { detach_unannounced(); });
}

void Tracer::forget(pid_t thread) {
    auto gone = tracees_.extract(thread);
    if (!gone) return;
    gone.mapped().call_on_held();  // Whoever waits for that finds that it has no registers.
    events_.on_gone(gone.mapped());
}

}  // namespace debugger_stop
