#pragma once

#include <set>

#include "debugger_stop/os/file_stamp.hpp"
#include "debugger_stop/tracer/tracer.hpp"
#include "stepd_helper/inspection_client.hpp"

namespace debugger_stop {

/// Decides when the agent is to scan a traced process, and holds a thread meanwhile where that matters.
///
/// A process is scanned at each exec, unless its program is known to be ordinary. When a place is sought,
/// it is scanned again at each breakpoint in the dynamic loader. Reports must leave no trap on a healthy
/// path, so for them it is scanned again if its libraries have changed: when it starts a thread, as
/// MPI_Init does, and at growing intervals.
class ProgramScans {
public:
    using Goal = ScanProgram::Goal;

    struct Events {
        /// `is_at_exec` says that the thread is still held at its exec's stop.
        std::function<void(const Tracer::Thread&, const ProgramScan&, bool is_at_exec)> on_scan;
        /// Nothing is known of the program, or a function may have been missed.
        std::function<void(const Tracer::Thread&, const std::string& reason)> on_failure;
        /// The thread is about to leave its exec's stop.
        std::function<void(const Tracer::Thread&)> on_start;
    };

    ProgramScans(EventLoop& loop, Tracer& tracer, InspectionClient& inspector, BreakpointSpec stop_at,
                 Events events);

    enum class Moment { exec, stopped, running };

    /// Begins anew with a process that has just been seized, or has just executed a program.
    void begin(pid_t process, Goal goal, Moment moment);
    /// The thread is stopped at a point where the process may have new libraries.
    void refresh(const Tracer::Thread& thread);

    /// The same, without looking whether there are new libraries.
    void rescan(const Tracer::Thread& thread);
    /// Tells a new agent of the traps that are planted.
    void retell_traps();
    void end(pid_t process) { programs_.erase(process); }

private:
    struct Program {
        Goal goal = Goal::nothing;
        std::uint64_t serial = 0;  ///< Tells the answers for an earlier program of the process from ours.
        std::size_t library_kilobytes = 0;
        bool was_scanned = false;
        unsigned open_questions = 0;
        std::chrono::steady_clock::time_point last_refresh;
        Timer next_poll;
    };

    void poll(pid_t process, Duration interval);
    bool has_new_libraries(Program& program, pid_t thread) const;
    void ask(Program& program, const Tracer::Thread& thread, Moment moment,
             std::optional<FileStamp> file = {});
    void release_doomed_threads();

    EventLoop& loop_;
    Tracer& tracer_;
    InspectionClient& inspector_;
    BreakpointSpec stop_at_;
    Events events_;
    std::map<pid_t, Program> programs_;
    std::uint64_t serials_ = 0;
    std::set<FileStamp> ordinary_programs_;
    Timer signal_check_;
};

}  // namespace debugger_stop
