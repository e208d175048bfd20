#include "sdebug/agent/lockstep.hpp"

#include <elf.h>

#include <algorithm>
#include <csignal>
#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/threads/position.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/os/kernel_calls.hpp"
#include "debugger_stop/tracer/admit_debuggers.hpp"
#include "sdebug/agent/sdebug_link.hpp"

namespace debugger_stop {
namespace {

using Purpose = Breakpoint::Purpose;

/// For the threads of a rank to stop, once they have been asked to.
constexpr std::chrono::seconds time_to_stop(3);

bool has_stop(const ProgramScan& scan) {
    return std::ranges::contains(scan.breakpoints, Purpose::stop, &Breakpoint::purpose);
}

/// Nothing unless the process is still in the dynamic loader, before its libraries.
std::optional<Breakpoint> trap_at_entry(AddressSpace& space) {
    const auto entry = auxiliary_value(space.image().main_thread(), AT_ENTRY);
    const auto place = entry ? space.locate(*entry) : std::nullopt;
    if (!place || place->binary == nullptr || place->binary->is_static_program() ||
        !space.binaries_where(is_c_library).empty())
        return std::nullopt;
    return Breakpoint{Purpose::program_entry,
                      {*entry, place->binary->code_at(place->address, TrapSite::context)}};
}

}  // namespace

Lockstep::Lockstep(EventLoop& loop, HelperLink helper, const RankList& ranks, const Request& request,
                   Shared shared, std::function<void(Answer)> on_done)
    : helper_(std::move(helper)),
      step_(helper_, ranks, request.selection, request.resolver.launch),
      question_(std::get<RunRanks>(request.question)),
      shared_(shared),
      on_done_(std::move(on_done)),
      conditions_(shared.caches.binaries, shared.caches.variables),
      tracer_(loop, {.on_birth = [](const Thread&, const Thread&) {},
                     .on_forked =
                         [this](const Thread& child) {
                             if (!only_starts_others(child.id)) tracer_.let_go(child.id);
                         },
                     .on_exec = std::bind_front(&Lockstep::handle_exec, this),
                     .on_unreadable = [](const Thread&) {},
                     .on_breakpoint = std::bind_front(&Lockstep::handle_breakpoint, this),
                     .on_fatal = std::bind_front(&Lockstep::handle_fatal, this),
                     .on_gone = [](const Thread&) {},
                     .on_child_ended = [](pid_t, WaitStatus) {},
                     .on_progress = [this] { finish_if_all_are_over(); }}),
      deadline_(loop) {
    // All are ready before any runs: those that run would crowd us off the node.
    RankSet taken;
    std::vector<Planting> plantings;
    for (const SelectedProcess& selected : step_.processes()) {
        Run& run = runs_.emplace_back(&selected, Process(program_of(selected)));
        const auto group = static_cast<Tracer::Group>(runs_.size() - 1);
        try {
            std::vector<Breakpoint> traps = start(run, group);
            plantings.push_back({&run, run.thread, std::move(traps)});
            taken.insert(run.rank());
        } catch (const std::exception& error) {
            run.refusal = error.what();
            release(group);
        }
    }
    plant(plantings);
    // The helper's timeout must not continue them, and nor must our hanging up.
    step_.tell_helper(RanksStopped{taken, step_.launch()});
    for (const Run& run : runs_) {
        if (run.phase != Run::Phase::running) continue;
        for (const pid_t pid : family_of(run.selected->process.pid())) {
            const bool is_known_to_be_stopped = run.step && pid == run.process.pid();
            if (is_known_to_be_stopped ||
                std::string_view("Tt").contains(ProcessStatus::of(living_thread_of(pid)).state))
                kill(pid, SIGCONT);
        }
    }
    deadline_.after(taken.empty() ? Duration() : question_.limit, [this] { interrupt(); });
}

std::vector<Breakpoint> Lockstep::start(Run& run, Tracer::Group group) {
    const pid_t process = run.process.pid();
    const bool is_step = question_.destination.empty();
    const auto untraceable = [&] {
        const std::string obstacle = run.process.why_untraceable();
        return Error("{}", obstacle.empty() ? has_exited_reason : obstacle);
    };
    if (run.selected->crash) throw Error("it has crashed, and cannot go on");
    const auto status = process == run.selected->process.pid() ? run.selected->status : run.process.status();
    const ProcessState state = step_.state_of(run.process, status);
    if (state == ProcessState::traced) throw untraceable();
    if (is_step && state == ProcessState::running)
        throw Error("it is running; stop it first, or use continue --to");

    const ProcessImage& image = conditions_.space_of(process).image();
    if (image.mappings().empty()) throw untraceable();
    run.start = image.arrival();
    run.thread = first_thread_of(*run.selected, image);
    const bool is_a_wrapper = !is_step && only_starts_others(process);
    const std::vector<Breakpoint> traps =
        is_step || is_a_wrapper ? std::vector<Breakpoint>() : traps_for_destination(run);

    for (const pid_t member : is_a_wrapper ? family_of(process) : std::vector{process}) {
        const bool is_free = member == process && status && status->tracer == 0 && status->state == 'T';
        if (!is_free) step_.take_from_helper(Process(member));
        if (!tracer_.seize(member, group, false) && member == process) throw untraceable();
    }
    return is_step ? start_step(run) : traps;
}

/// A stopped thread is in a ptrace-stop as soon as it has been seized.
std::vector<Breakpoint> Lockstep::start_step(Run& run) {
    const auto registers = processor::read_all_registers(run.thread);
    if (!registers) throw Error("it did not stay stopped");
    VariableReader& reader = shared_.caches.variables;
    ThreadStacks threads(conditions_.space_of(run.process.pid()));
    if (!run.start && threads.python() != nullptr && threads.python()->is_the_program())
        throw Error("it runs Python, whose lines cannot be stepped over");
    ThreadStack stack = threads.capture_stopped(run.thread, *registers);
    run.step.emplace(ThreadScopes(threads, stack, reader.collector(), reader.bindings()),
                     shared_.caches.statements);
    run.start = {registers->pc, *registers->values[processor::stack_pointer], {}, run.thread};
    return run.step->take_traps();
}

ProgramScan Lockstep::scan(pid_t process, pid_t thread, bool is_first) {
    if (!is_first) conditions_.forget(process);
    return shared_.scanner.scan({process, thread, is_first, ScanProgram::Goal::stop, question_.destination});
}

std::vector<Breakpoint> Lockstep::traps_for_destination(const Run& run) {
    ProgramScan found = scan(run.process.pid(), run.thread, true);
    if (!has_stop(found) && !found.refusal.empty()) throw Error("{}", found.refusal);
    if (has_stop(found) || question_.may_be_loaded_later) return found.breakpoints;

    AddressSpace& space = conditions_.space_of(run.process.pid());
    const auto entry = trap_at_entry(space);
    if (!entry) throw Error("{}", shared_.scanner.finder_for(question_.destination).why_not_found(space));
    found.breakpoints.push_back(*entry);
    return found.breakpoints;
}

void Lockstep::plant(std::span<const Planting> all) {
    std::vector<DebugTrap> notes;
    for (const auto& [run, thread, breakpoints] : all) {
        if (tracer_.find(thread) == nullptr || breakpoints.empty()) continue;
        notes.push_back({run->selected->member,
                         {tracer_.find(thread)->process,
                          getpid(),
                          {std::from_range, breakpoints | std::views::transform(&Breakpoint::site)}}});
    }
    // Each listener gets its notes together, and so wakes once.
    for (const DebugTrap& note : notes) tell_sdebug(note);
    for (const DebugTrap& note : notes) step_.tell_helper(note.trap);
    for (const DebugTrap& note : notes) shared_.cleaner.note(note.trap);
    for (const auto& [run, thread, breakpoints] : all) {
        const Thread* traced = tracer_.find(thread);
        for (const Breakpoint& breakpoint :
             traced != nullptr ? std::span(breakpoints) : std::span<const Breakpoint>())
            traced->breakpoints->plant(thread, breakpoint);
    }
}

void Lockstep::handle_exec(const Thread& thread) {
    Run& run = runs_.at(thread.group);
    conditions_.forget(thread.id);
    if (RepeatedExec::is_needed(thread.id)) return tracer_.let_go_with_privileges(thread.id);
    const bool is_of_interest = thread.id == run.process.pid() || only_starts_others(run.process.pid());
    if (thread.is_leaving() || !is_of_interest || run.step || !processor::is_64_bit(thread.id))
        return tracer_.let_go(thread.id);
    if (only_starts_others(thread.id)) return;

    ProgramScan found = scan(thread.id, thread.id, true);
    if (found.has_capabilities) return tracer_.let_go_with_privileges(thread.id);
    if (found.uses_ptrace && !has_stop(found)) return tracer_.let_go(thread.id);
    // A script's other commands lack the place, so only a program that has taken the rank's own process is
    // refused.
    if (const auto entry =
            thread.id == run.process.pid() ? trap_at_entry(conditions_.space_of(thread.id)) : std::nullopt)
        found.breakpoints.push_back(*entry);
    if (yama_scope() == 1 && thread.id != run.selected->process.pid()) admit_debuggers(thread.id);
    plant(run, thread.id, found.breakpoints);
}

void Lockstep::handle_breakpoint(const Thread& thread, const Breakpoint& breakpoint) {
    Run& run = runs_.at(thread.group);
    try {
        if (breakpoint.purpose == Purpose::stop) return handle_stop_trap(run, thread, breakpoint);
        // LeakSanitizer is about to trace the process itself.
        if (breakpoint.purpose == Purpose::leak_check)
            return tracer_.let_go_all([&](const Thread& other) { return other.process == thread.process; });
        if (breakpoint.purpose == Purpose::loader_event)
            return plant(run, thread.id, scan(thread.process, thread.id, false).breakpoints);
        if (thread.breakpoints->has(Purpose::stop) || question_.may_be_loaded_later) return;
        run.refusal = shared_.scanner.finder_for(question_.destination)
                          .why_not_found(conditions_.space_of(thread.process));
    } catch (const std::exception& error) {
        run.refusal = error.what();
    }
    stop(run, thread, {}, {});
}

void Lockstep::handle_stop_trap(Run& run, const Thread& thread, const Breakpoint& breakpoint) {
    const bool is_vforked_child =
        thread.process != run.process.pid() && !only_starts_others(run.process.pid());
    if (is_vforked_child || (run.step && thread.id != run.thread)) return;
    const std::string& condition = question_.destination.condition;
    const Registers registers = processor::read_all_registers(thread.id).value_or(Registers());
    if (!registers.values[processor::stack_pointer]) return;  // It has been killed.
    if (run.start && run.start->thread == thread.id && std::exchange(run.start, {})->pc == registers.pc)
        return;

    if (run.step) {
        const auto spot = run.step->at_trap(registers, conditions_.space_of(thread.process));
        if (spot) return stop(run, thread, *spot, {});
        if (run.step->take_has_returned()) thread.breakpoints->retire_all();
        return plant(run, thread.id, run.step->take_traps());
    }
    RunOutcome outcome;
    try {
        if (!condition.empty() &&
            !conditions_.holds(condition, thread.process, registers, breakpoint.spot, run.rank()))
            return;
    } catch (const Error& error) {  // It might have held.
        outcome = {.kind = RunOutcome::Kind::undecided, .remark = error.what()};
    }
    stop(run, thread, breakpoint.spot, std::move(outcome));
}

/// The signal is left pending, so the rank ends of it when it is continued, as it would have now.
void Lockstep::handle_fatal(const Thread& thread, const FatalEvent& event) {
    Run& run = runs_.at(thread.group);
    if (event.kind != FatalEvent::Kind::signal || thread.process != run.process.pid() ||
        run.phase == Run::Phase::released)
        return;
    signal_thread(thread.process, thread.id, event.fault.signal);
    if (run.phase == Run::Phase::stopping) return tracer_.set_signal(thread.id, SIGSTOP);
    stop(run, thread, {SourceSpot::unknown_depth},
         {.kind = RunOutcome::Kind::failed,
          .remark = signal_name(event.handled.value_or(event.fault).signal)});
}

void Lockstep::stop(Run& run, const Thread& thread, SourceSpot spot, RunOutcome outcome) {
    run.phase = Run::Phase::stopping;
    run.outcome = std::move(outcome);
    run.thread = thread.id;
    if (thread.process != run.process.pid()) run.process = Process(thread.process);
    if (run.outcome->kind != RunOutcome::Kind::failed) {
        const auto place = conditions_.space_of(thread.process)
                               .locate(processor::read_registers(thread.id).value_or(Registers()).pc);
        if (place && place->binary != nullptr && has_users_code(place->binary->name()))
            run.outcome->place = frame_at(*place->binary, {place->address, spot});
    }
    tracer_.stop_here(thread.id, spot);
    let_others_go(thread.group);
}

void Lockstep::let_others_go(Tracer::Group group) {
    tracer_.let_go_all([group](const Thread& thread) { return thread.group == group; });
}

void Lockstep::release(Tracer::Group group) {
    runs_.at(group).phase = Run::Phase::released;
    let_others_go(group);
}

void Lockstep::interrupt() {
    for (Tracer::Group group = 0; group < runs_.size(); ++group) {
        Run& run = runs_[group];
        if (run.phase != Run::Phase::running) continue;
        run.phase = Run::Phase::stopping;
        run.outcome = {.kind = RunOutcome::Kind::not_arrived};
        // What a script has left in the background is no longer beneath the rank, and nothing would continue
        // it.
        for (const pid_t process : family_of(run.process.pid())) {
            const auto is_its = [&](const Thread& thread) { return thread.process == process; };
            if (!tracer_.threads_where(is_its).empty()) kill(process, SIGSTOP);
            tracer_.let_go_all(is_its, DetachMode::stopped);
        }
        let_others_go(group);
    }
    deadline_.after(time_to_stop, [this] { finish(); });
    finish_if_all_are_over();
}

void Lockstep::abandon() {
    for (Tracer::Group group = 0; group < runs_.size(); ++group) {
        if (runs_[group].phase == Run::Phase::running) release(group);
    }
    interrupt();
}

/// A main thread that has called pthread_exit never stops again.
bool Lockstep::is_tracing() const {
    const std::vector<pid_t> threads = tracer_.threads_where([](const Thread&) { return true; });
    return std::ranges::any_of(threads, [this](pid_t id) {
        return !tracer_.find(id)->is_leaving() || ProcessStatus::of(id).state != 'Z';
    });
}

void Lockstep::finish_if_all_are_over() {
    if (!is_tracing()) finish();
}

void Lockstep::add_place(Run& run) {
    const LiveProcess image = step_.image_of(run.process.pid());
    AddressSpace space(image, shared_.caches.binaries);
    ThreadStacks threads(space);
    const Position position =
        Position::of(threads.of(first_thread_of(*run.selected, image)), shared_.caches.variables.collector());
    run.outcome->call = position.call;
    if (const auto [binary, address] = position.own_location; position.python_place) {
        run.outcome->place = *position.python_place;
    } else if (binary != nullptr) {
        run.outcome->place = frame_at(*binary, {address, spot_at(binary->source(), address)});
    }
}

void Lockstep::finish() {
    if (!on_done_) return;
    deadline_.cancel();
    std::map<RunOutcome, RankSet> outcomes;
    RankSet stopped;
    RankSet exited;
    for (Run& run : runs_) {
        const bool is_stopped = run.phase == Run::Phase::stopping &&
                                run.process.await_stop_after_detach() != ProcessState::exited;
        if (is_stopped) stopped.insert(run.rank());
        if (!run.refusal.empty()) {
            step_.add_gap(run.rank(), run.refusal);
        } else if (is_stopped) {
            if (run.outcome->place == Frame()) add_place(run);
            outcomes[*run.outcome].insert(run.rank());
        } else if (run.process.exits_within(
                       std::chrono::milliseconds(run.phase == Run::Phase::running ? 1000 : 0))) {
            exited.insert(run.rank());
        } else {
            step_.add_gap(run.rank(), "it runs on, in a program that cannot be traced");
        }
    }
    // It may have seen a wrapper script run meanwhile.
    if (!question_.destination.empty()) step_.tell_helper(RanksStopped{stopped, step_.launch()});

    RunOutcomes result;
    for (auto& [outcome, ranks] : outcomes) result.outcomes.push_back({outcome, std::move(ranks)});
    Answer answer = step_.answer(std::move(result));
    answer.alive = answer.alive.without(exited);
    std::exchange(on_done_, {})(std::move(answer));
}

}  // namespace debugger_stop
