#include "stepd_helper/program_scans.hpp"

#include <fmt/format.h>

#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_poll = 5ms;
constexpr Duration longest_poll = 10s;
constexpr std::size_t most_ordinary_programs = 4096;

/// This is long, because a missed stop is worse than a slow start.
constexpr Duration stop_scan_timeout = 5min;
constexpr Duration scan_timeout = 20s;

bool is_asked_to_end(pid_t thread) {
    const ProcessStatus status = ProcessStatus::of(thread);
    for (int signal = 1; signal < NSIG; ++signal) {
        const bool is_fatal = !status.caught.has(signal) || signal == SIGTERM || signal == SIGINT;
        if (status.pending.has(signal) && !status.blocked.has(signal) && !status.ignores(signal) &&
            is_fatal && signal != SIGSTOP)
            return true;
    }
    return false;
}

}  // namespace

ProgramScans::ProgramScans(EventLoop& loop, Tracer& tracer, InspectionClient& inspector,
                           BreakpointSpec stop_at, Events events)
    : loop_(loop),
      tracer_(tracer),
      inspector_(inspector),
      stop_at_(std::move(stop_at)),
      events_(std::move(events)),
      signal_check_(loop) {}

void ProgramScans::begin(pid_t process, Goal goal, Moment moment) {
    const Tracer::Thread* thread = tracer_.find(process);
    if (thread == nullptr) return;
    Program& program =
        programs_
            .insert_or_assign(process, Program{.goal = goal, .serial = ++serials_, .next_poll = Timer(loop_)})
            .first->second;
    if (goal == Goal::stop) return ask(program, *thread, moment);

    program.next_poll.after(first_poll, [this, process] { poll(process, first_poll); });
    const auto file = FileStamp::cached(fmt::format("/proc/{}/exe", process));
    const bool is_ordinary = moment == Moment::exec && file && ordinary_programs_.contains(*file);
    if (!is_ordinary) return ask(program, *thread, moment, moment == Moment::exec ? file : std::nullopt);
    program.was_scanned = true;
    events_.on_start(*thread);
}

void ProgramScans::refresh(const Tracer::Thread& thread) {
    const auto found = programs_.find(thread.process);
    if (found == programs_.end()) return;
    Program& program = found->second;
    if (program.goal != Goal::stop) {
        // No MPI gets from being loaded to starting a thread in a millisecond.
        const auto now = std::chrono::steady_clock::now();
        if (now - program.last_refresh < 1ms) return;
        program.last_refresh = now;
    }
    if (has_new_libraries(program, thread.id)) ask(program, thread, Moment::stopped);
}

void ProgramScans::rescan(const Tracer::Thread& thread) {
    if (const auto found = programs_.find(thread.process); found != programs_.end())
        ask(found->second, thread, Moment::stopped);
}

void ProgramScans::poll(pid_t process, Duration interval) {
    Program& program = programs_.at(process);
    const Duration next = std::min(2 * interval, longest_poll);
    program.next_poll.after(next, [this, process, next] { poll(process, next); });
    const Tracer::Thread* thread = tracer_.find(process);
    if (thread != nullptr && program.open_questions == 0 && has_new_libraries(program, process))
        ask(program, *thread, Moment::running);
}

bool ProgramScans::has_new_libraries(Program& program, pid_t thread) const {
    if (program.goal != Goal::stop && inspector_.is_stalled()) return false;
    return ProcessStatus::of(thread).library_kilobytes != program.library_kilobytes;
}

void ProgramScans::ask(Program& program, const Tracer::Thread& thread, Moment moment,
                       std::optional<FileStamp> file) {
    const pid_t id = thread.id;
    const pid_t process = thread.process;
    const auto current = [this, id, process, serial = program.serial]() -> const Tracer::Thread* {
        const auto found = programs_.find(process);
        return found != programs_.end() && found->second.serial == serial ? tracer_.find(id) : nullptr;
    };
    const bool is_first = !std::exchange(program.was_scanned, true);
    const bool is_needed = is_first || program.goal == Goal::stop;
    const auto is_held = std::make_shared<bool>(moment != Moment::running);
    const auto release = [=, this] {
        if (!std::exchange(*is_held, false)) return;
        if (moment == Moment::exec && current() != nullptr) events_.on_start(*current());
        tracer_.release(id, Hold::scan);
    };
    const auto on_answer =
        [=, this, kilobytes = ProcessStatus::of(id).library_kilobytes](const InspectionAnswer& answer) {
            const auto* scan = std::get_if<ProgramScan>(&answer);
            if (scan != nullptr && scan->is_ordinary() && file && *is_held && current() != nullptr) {
                if (ordinary_programs_.size() == most_ordinary_programs) ordinary_programs_.clear();
                ordinary_programs_.insert(*file);
            }
            if (current() != nullptr) {
                // Not before the answer: a thread that is started meanwhile must be held for one of its own.
                programs_.at(process).library_kilobytes = kilobytes;
                --programs_.at(process).open_questions;
                if (scan != nullptr) {
                    events_.on_scan(*current(), *scan, moment == Moment::exec && *is_held);
                } else if (is_needed) {
                    events_.on_failure(*current(), std::get<InspectionFailure>(answer).reason);
                }
            }
            release();
        };

    const bool seeks_stop = program.goal == Goal::stop;
    const Callback keep_waiting = [this] {
        signal_check_.every(250ms, [this] { release_doomed_threads(); });
    };
    ++program.open_questions;
    if (*is_held) tracer_.hold(id, Hold::scan);
    inspector_.ask(ScanProgram{process, id, is_first, program.goal, seeks_stop ? stop_at_ : BreakpointSpec()},
                   seeks_stop ? stop_scan_timeout : scan_timeout, on_answer,
                   is_needed ? keep_waiting : release);
}

void ProgramScans::retell_traps() {
    NoteTraps note;
    for (const pid_t process :
         tracer_.threads_where([](const Tracer::Thread& thread) { return thread.id == thread.process; })) {
        if (auto sites = tracer_.find(process)->breakpoints->sites(); !sites.empty())
            note.traps.push_back({process, getpid(), std::move(sites)});
    }
    if (!note.traps.empty()) inspector_.ask(std::move(note), scan_timeout, [](const InspectionAnswer&) {});
}

/// A thread that waits for slow symbols must not keep its process from being ended.
void ProgramScans::release_doomed_threads() {
    const auto waiting = tracer_.threads_where(
        [this](const Tracer::Thread& thread) { return tracer_.is_held(thread.id, Hold::scan); });
    if (waiting.empty()) signal_check_.cancel();
    for (const pid_t thread : waiting) {
        if (is_asked_to_end(thread)) tracer_.release(thread, Hold::scan);
    }
}

}  // namespace debugger_stop
