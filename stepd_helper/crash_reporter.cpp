#include "stepd_helper/crash_reporter.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/python.hpp"
#include "debugger_stop/os/memory_cgroup.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

constexpr Duration crash_stack_timeout = 20s;
constexpr Duration starter_timeout = stacks_timeout + naming_timeout + 15s;
/// A script that fails of its command's crash does so within moments.
constexpr Duration time_for_a_script_to_fail = 1s;
constexpr unsigned most_child_crashes = 64;

bool runs_wrapper(pid_t process) { return is_wrapper(program_name(process)); }

std::string name_of(const Fault& fault) {
    return fmt::format("{} ({})", signal_name(fault.signal), strsignal(fault.signal));
}

std::string cause_of(const Watcher::Failure& failure, const std::optional<Kill>& kill) {
    const FatalEvent& event = failure.event;
    if (kill && kill->is_by_oom_killer) return "SIGKILL from the OOM killer (out of memory)";
    if (event.kind == FatalEvent::Kind::mpi_abort) return "an abort by MPI";
    if (event.kind == FatalEvent::Kind::exception) return "an uncaught exception";
    if (event.kind != FatalEvent::Kind::exit) return name_of(event.fault);
    if (failure.process == failure.ranks_process) return fmt::format("exit status {}", event.exit_status);
    return fmt::format("exit status {} (the last command to exit so was {})", event.exit_status,
                       file_name(program_name(failure.process)));
}

bool has_only_wrappers_above(const Watcher::Failure& failure) {
    for (pid_t process = failure.process; process != failure.ranks_process;) {
        process = ProcessStatus::of(process).parent;
        if (!runs_wrapper(process)) return false;
    }
    return true;
}

/// By the names of its threads, which gloo's lack up to PyTorch 2.10 at least.
bool is_in_process_group(pid_t process) {
    return std::ranges::any_of(threads_of(process), [&](pid_t thread) {
        return starts_with_one_of(own_name_of_thread(process, thread), "pt_gloo gloo_tcp pt_nccl");
    });
}

}  // namespace

CrashReporter::CrashReporter(EventLoop& loop, Plan plan, NodeRanks& ranks, InspectionClient& inspector,
                             Send send, Callback on_change)
    : plan_(std::move(plan)),
      ranks_(ranks),
      inspector_(inspector),
      send_(std::move(send)),
      on_change_(std::move(on_change)),
      timeout_(loop),
      children_due_(loop),
      crash_timeout_(loop) {}

bool CrashReporter::handle_failure(const Watcher::Failure& failure) {
    if (!is_enabled_) return false;
    const auto has_its_stack = [&](const HeldRank& held) {
        return held.failure.process == failure.process && held.examination->crash;
    };
    // A rank that is killed while it waits for its report has failed already.
    if (failure.event.is_sigkill() && (!note_kill(failure) || std::ranges::any_of(held_, has_its_stack)))
        return false;
    if (failure.event.kind == FatalEvent::Kind::exception && failure.thread != failure.process) return false;
    if (failure.event.kind == FatalEvent::Kind::exit) {
        if (const auto exception = with_exception_.extract(failure.process)) {
            failed_commands_[{failure.key.rank, failure.event.shell_status()}] = exception.mapped();
            return false;
        }
    }
    return is_ranks_failure(failure) ? handle_rank_failure(failure) : handle_child_failure(failure);
}

void CrashReporter::note_start(pid_t rank) {
    if (!plan_.reports_crashes || !oom_kills_.empty()) return;
    const MemoryCgroup cgroup = MemoryCgroup::of(rank);
    oom_kills_[cgroup.folder] = cgroup.oom_kills;
}

/// Returns whether it is a failure. A SIGKILL that follows a SIGTERM is how Slurm and the launchers cancel.
bool CrashReporter::note_kill(const Watcher::Failure& failure) {
    const MemoryCgroup cgroup = MemoryCgroup::of(failure.process);
    std::uint64_t& explained = oom_kills_[cgroup.folder];
    const bool is_by_oom_killer = cgroup.oom_kills > explained;
    explained += is_by_oom_killer ? 1 : 0;
    last_kill_ = {is_by_oom_killer, !is_by_oom_killer && !shares_our_cgroups(failure.process),
                  ProcessStatus::of(failure.process).peak_bytes, cgroup.limit};
    return is_by_oom_killer || !failure.was_asked_to_end;
}

/// Any other child is reported as a child, unless its rank then fails in the same way.
bool CrashReporter::is_ranks_failure(const Watcher::Failure& failure) const {
    if (failure.process == failure.ranks_process || failure.event.kind == FatalEvent::Kind::mpi_abort)
        return true;
    if (failure.event.kind == FatalEvent::Kind::exit) return false;
    if (failure.event.is_sigkill()) return failure.has_mpi && has_only_wrappers_above(failure);

    // MPI_Init starts threads. Neither MPI nor PyTorch can replace a process that has joined the others.
    const bool has_joined = (failure.has_mpi && ProcessStatus::of(failure.process).threads > 1) ||
                            is_in_process_group(failure.process);
    // Scripts try things with Python, as in `python -c 'import apex' || ...`.
    const bool is_to_keep = plan_.keeps_crashed && failure.event.kind != FatalEvent::Kind::exception;
    return has_joined || (is_to_keep && has_only_wrappers_above(failure));
}

bool CrashReporter::handle_rank_failure(const Watcher::Failure& failure) {
    // Once a rank has died, MPI fails in those that talk to it.
    const bool may_be_kept =
        plan_.keeps_crashed && failure.event.can_be_halted() && !failure.event.is_mpi_error();
    if (!wants_report() && !may_be_kept) return false;

    // A script's commands fail all the time. One of them matters only if the script then fails in the same
    // way.
    const bool is_script = runs_wrapper(failure.process);
    const auto command = failed_commands_.extract({failure.key.rank, failure.event.shell_status()});
    if (is_script && !command && failure.event.kind == FatalEvent::Kind::exit) return false;
    const SharedExamination examination =
        is_script && command
            ? command.mapped()
            : examine(failure,
                      failure.event.kind == FatalEvent::Kind::exception ? Depth::variables : Depth::stack);
    std::erase_if(crashed_children_,
                  [&](const CrashedChild& child) { return child.examination == examination; });

    held_.push_back({failure, examination});
    examination->then([this, held = held_.back()] { report_rank(held); });
    return true;
}

void CrashReporter::report_rank(const HeldRank& held) {
    if (!held.examination->is_failure) {
        held_.remove_if([&](const HeldRank& other) { return other.examination == held.examination; });
        ranks_.watcher()->let_die(held.failure.thread);
        return on_change_();
    }
    Crash& crash = *held.examination->crash;
    crash.can_be_kept = held.failure.event.can_be_halted();
    report_children();
    if (wants_report()) {
        send_(crash);
        if (held.examination->depth == Depth::stack) send_variables(held.failure, crash);
    }
    timeout_.after(wants_report() ? starter_timeout + (plan_.saves_reports ? 2 * saving_timeout : 0s) : 0s,
                   [this] { release_examined(); });
}

/// They may take seconds, in which the step may be killed. So the crash has been sent without them.
void CrashReporter::send_variables(const Watcher::Failure& failure, const Crash& crash) {
    const SharedExamination deeper = examine(failure, Depth::variables);
    deeper->then([this, &result = *deeper, fuller = crash] mutable {
        fuller.frames = std::move(result.crash->frames);
        if (wants_report() && !std::ranges::all_of(fuller.frames, std::ranges::empty, &Frame::variables))
            send_(std::move(fuller));
    });
}

bool CrashReporter::handle_child_failure(const Watcher::Failure& failure) {
    const bool is_exit = failure.event.ends_with_a_status();
    // A script passes on its command's status, and timeout(1) its signal.
    const bool only_passes_it_on =
        runs_wrapper(failure.process) &&
        (is_exit || std::ranges::contains(crashed_children_, failure.process, &CrashedChild::parent));
    // Programs kill their children all the time.
    const bool is_routine = is_exit || (failure.event.is_sigkill() && !last_kill_.is_by_oom_killer);
    const bool is_to_report = !is_routine && !only_passes_it_on && child_crashes_++ < most_child_crashes;
    const bool is_scripts_command =
        !only_passes_it_on && wants_report() && runs_wrapper(failure.ranks_process);
    if (!is_to_report && (!is_scripts_command || inspector_.is_stalled())) return false;

    const Callback let_die = [this, thread = failure.thread] { ranks_.watcher()->let_die(thread); };
    const SharedExamination examination = examine(failure, Depth::names, is_to_report ? Callback() : let_die);
    // An exception is filed at its exit, whose status is not known yet.
    if (is_scripts_command && failure.event.kind != FatalEvent::Kind::exception)
        failed_commands_[{failure.key.rank, failure.event.shell_status()}] = examination;
    examination->then(let_die);
    if (!is_to_report) return true;

    const CrashedChild child{failure.key.rank, failure.process, ProcessStatus::of(failure.process).parent,
                             program_name(failure.process), examination};
    examination->then([this, child] {
        crashed_children_.push_back(child);
        children_due_.after(time_for_a_script_to_fail, [this] { report_children(); });
    });
    return true;
}

CrashReporter::SharedExamination CrashReporter::examine(const Watcher::Failure& failure, Depth depth,
                                                        Callback on_overdue) {
    const FatalEvent& event = failure.event;
    auto examination = std::make_shared<Examination>(depth, event.fault.signal);
    const ExamineFailure question{failure.thread,
                                  processor::read_all_registers(failure.thread).value_or(Registers{}),
                                  event.fault,
                                  event.breakpoint,
                                  event.handled,
                                  depth == Depth::names,
                                  {depth != Depth::stack, depth != Depth::stack && plan_.saves_reports}};
    const auto killing = event.is_sigkill() ? std::optional(last_kill_) : std::nullopt;
    const auto on_answer = [this, examination, handled = event.handled, process = failure.process,
                            is_exception = event.kind == FatalEvent::Kind::exception,
                            plain = Crash{.rank = failure.key.rank,
                                          .cause = cause_of(failure, killing),
                                          .address = event.fault.address,
                                          .kill = killing}](InspectionAnswer answer) {
        Crash& crash = examination->crash.emplace(plain);
        if (auto* stack = std::get_if<FailedStack>(&answer)) {
            crash.frames = std::move(stack->frames);
            crash.text = std::move(stack->text);
            examination->own_pc = stack->own_pc;
            if (is_exception) {
                std::erase_if(with_exception_,
                              [](const auto& earlier) { return kill(earlier.first, 0) != 0; });
                with_exception_[process] = examination;
            }
            // MPI, Fortran and Python catch a fault, print something, and raise it again.
            if (stack->is_in_handler && handled) {
                crash.cause = name_of(*handled);
                crash.address = handled->address;
                examination->signal = handled->signal;
            } else if (!stack->cause.empty()) {
                crash.cause = std::move(stack->cause);
            }
        } else if (const auto* trouble = std::get_if<InspectionFailure>(&answer)) {
            crash.frames = {Frame::remark("no stack: " + trouble->reason)};
        }
        // Of an exception that could not be read, the exit that follows is reported.
        examination->is_failure = !is_exception || std::holds_alternative<FailedStack>(answer);
        for (const Callback& callback : std::exchange(examination->when_done, {})) callback();
    };
    inspector_.ask(question, crash_stack_timeout, on_answer, std::move(on_overdue));
    return examination;
}

void CrashReporter::report_children() {
    for (const CrashedChild& child : std::exchange(crashed_children_, {}))
        send_(ChildCrash{*child.examination->crash, child.pid, child.program});
}

RankSet CrashReporter::failing_ranks() const {
    RankSet ranks;
    for (const HeldRank& held : held_) ranks.insert(held.failure.key.rank);
    return ranks;
}

CrashSite CrashReporter::HeldRank::site() const {
    const Crash& crash = examination->crash.value();
    return {failure.thread, examination->own_pc, summary_of_exception(crash.cause, crash.text),
            failure.event.fault.signal, examination->signal};
}

void CrashReporter::mark_held(std::vector<RankReport>& ranks) const {
    if (!plan_.saves_reports) return;
    for (const HeldRank& held : held_) {
        const auto rank = std::ranges::find(ranks, held.failure.key.rank, &RankReport::rank);
        if (rank != ranks.end() && !rank->crash && held.examination->crash) rank->crash = held.site();
    }
}

void CrashReporter::release_reported(bool wants_more) {
    wants_reports_ = wants_more;
    quiet_until_ = NodeRanks::Clock::now() + quiet_time_after_a_crash;
    release_examined();
}

void CrashReporter::release_examined() {
    timeout_.cancel();
    held_.remove_if([this](const HeldRank& held) {
        const Watcher::Failure& failure = held.failure;
        const auto& crash = held.examination->crash;
        const bool is_to_keep = plan_.keeps_crashed && failure.event.can_be_halted() && is_enabled_;
        if (is_to_keep && !crash) return false;
        if (!is_to_keep || !ranks_.keep_crashed(failure.key.rank, held.site())) {
            ranks_.watcher()->let_die(failure.thread);
        } else if (plan_.crash_timeout && !crash_timeout_.is_set()) {
            crash_timeout_.after(*plan_.crash_timeout, [this] {
                ranks_.request_continue(ranks_.crashed_ranks(), ContinueScope::also_crashes);
                on_change_();
            });
        }
        return true;
    });
    on_change_();
}

void CrashReporter::disable() {
    is_enabled_ = false;
    release_reported(false);
}

}  // namespace debugger_stop
