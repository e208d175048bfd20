#pragma once

#include <array>
#include <deque>
#include <span>

#include "debugger_stop/inspect/stops/condition_checker.hpp"
#include "debugger_stop/tracer/tracer.hpp"
#include "sdebug/agent/breakpoint_cleaner.hpp"
#include "sdebug/agent/node_step.hpp"
#include "sdebug/agent/program_scanner.hpp"
#include "sdebug/agent/source_caches.hpp"

namespace debugger_stop {

/// Serves a RunRanks request. Each rank is traced, with all its threads running, until one of them arrives.
/// Then it is left in a plain stop with no trap and no tracer, so nothing of ours has to outlive the command.
class Lockstep {
public:
    struct Shared {
        SourceCaches& caches;
        ProgramScanner& scanner;
        const BreakpointCleaner& cleaner;
    };

    /// `on_done` is called once, from the loop.
    Lockstep(EventLoop& loop, HelperLink helper, const RankList& ranks, const Request& request, Shared shared,
             std::function<void(Answer)> on_done);

    /// Stops the ranks that have not arrived where they are.
    void interrupt();

    /// Nobody is left to continue them, so those run on.
    void abandon();

    /// A thread that sleeps in the kernel cannot be let go before it wakes.
    bool is_tracing() const;

private:
    using Thread = Tracer::Thread;

    struct Run {
        enum class Phase {
            running,
            stopping,  ///< Its threads are being let go, into a stop.
            released,  ///< They are being let go, and run on.
        };
        const SelectedProcess* selected = nullptr;
        Process process;  ///< The program, or the wrapper that has yet to start it.
        Phase phase = Phase::running;

        std::optional<ArrivalMark> start;  ///< Until that thread has left it.
        std::optional<LineStep> step;
        pid_t thread = 0;  ///< That steps, or that has arrived.
        std::optional<RunOutcome> outcome;
        std::string refusal;  ///< In place of an outcome.

        Rank rank() const { return selected->member.rank; }
    };

    struct Planting {
        const Run* run = nullptr;
        pid_t thread = 0;
        std::vector<Breakpoint> breakpoints;
    };

    /// These two trace the rank and give its first traps, or throw an error that says why it cannot run.
    std::vector<Breakpoint> start(Run& run, Tracer::Group group);
    std::vector<Breakpoint> start_step(Run& run);
    ProgramScan scan(pid_t process, pid_t thread, bool is_first);
    std::vector<Breakpoint> traps_for_destination(const Run& run);
    /// Tells those who take the traps out if we die, and then plants them.
    void plant(std::span<const Planting> all);
    void plant(const Run& run, pid_t thread, std::vector<Breakpoint> breakpoints) {
        plant(std::array{Planting{&run, thread, std::move(breakpoints)}});
    }

    void handle_exec(const Thread& thread);
    void handle_breakpoint(const Thread& thread, const Breakpoint& breakpoint);
    void handle_stop_trap(Run& run, const Thread& thread, const Breakpoint& breakpoint);
    void handle_fatal(const Thread& thread, const FatalEvent& event);
    void stop(Run& run, const Thread& thread, SourceSpot spot, RunOutcome outcome);
    void release(Tracer::Group group);
    void let_others_go(Tracer::Group group);

    void finish_if_all_are_over();
    void finish();
    void add_place(Run& run);

    HelperLink helper_;
    NodeStep step_;
    RunRanks question_;
    Shared shared_;
    std::function<void(Answer)> on_done_;
    ConditionChecker conditions_;
    std::deque<Run> runs_;  ///< By their groups in the tracer.
    Tracer tracer_;
    Timer deadline_;
};

}  // namespace debugger_stop
