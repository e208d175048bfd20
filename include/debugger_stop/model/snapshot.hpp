#pragma once

#include <ctime>

#include "debugger_stop/model/cores.hpp"
#include "debugger_stop/model/crash.hpp"
#include "debugger_stop/model/launchers.hpp"
#include "debugger_stop/model/missing.hpp"
#include "debugger_stop/model/naming.hpp"
#include "debugger_stop/model/operations.hpp"
#include "debugger_stop/model/profile.hpp"
#include "debugger_stop/model/run_outcome.hpp"
#include "debugger_stop/model/step_parts.hpp"
#include "debugger_stop/model/values.hpp"

namespace debugger_stop {

struct ProcessInfo {
    Member member;
    pid_t pid = 0;
    ProcessState state = ProcessState::running;
    std::string executable;
    WIRE_FIELDS(member, pid, state, executable)
};

/// What comes of looking at stacks several times.
struct Sampling {
    unsigned samples = 1;
    RankSet moving;
    /// For each process and sample, the longest pause of any of its threads.
    std::vector<std::uint32_t> pauses_in_microseconds;
    Profiles profiles;  ///< In the order of their ranks. None after a single look.
    WIRE_FIELDS(samples, moving, pauses_in_microseconds, profiles)
};

/// What is known about a step at one time. Every verdict and every format is a function of this alone.
/// The parts that nobody has asked for are empty.
struct Snapshot {
    StepId step;
    std::size_t rank_count = 0;  ///< Of the whole step.
    std::string starter_host;
    pid_t starter_pid = 0;

    std::vector<Placement> placements;  ///< Of the ranks whose nodes have answered.
    RankSet exited;
    Missing missing;

    std::vector<ProcessInfo> processes;  ///< In the order of their ranks.
    StackSet stacks;
    Sampling sampling;
    Activities activities;  ///< In the order of their ranks.
    std::vector<ExpressionValues> values;
    std::vector<RanksWithOutcome>
        run_outcomes;            ///< In the order of their kinds, and then of their first ranks.
    std::vector<Crash> crashes;  ///< In the order in which they happened.
    std::vector<ChildCrash> child_crashes;
    std::vector<UnreadFile> unread_files;
    std::string tag;  ///< Set if the step has other launches too.

    std::time_t time = 0;
    MemoryRange others_memory;        ///< Of the ranks that have not crashed.
    std::vector<std::string> report;  ///< What srun has printed of it.
    std::vector<Gap> stack_gaps;      ///< In a saved one. `missing` is then about its other parts.
    Cores cores;

    /// These are saved.
    WIRE_FIELDS(step, tag, time, rank_count, starter_host, starter_pid, report, crashes, others_memory, cores,
                exited, missing, stack_gaps, unread_files, placements, stacks, sampling, activities,
                processes)

    std::string name() const { return launch_name(step, tag); }

    /// The ranks that were asked about, with or without success.
    RankSet chosen() const;
    /// A folded list.
    std::string nodes_of(const RankSet& ranks) const;

    /// Drops what serves only to compare two looks, or two ranks' counts.
    void drop_workings();

    /// Drops all that is about other ranks.
    void narrow_to(const RankSet& ranks);
    void narrow_missing(const RankSet& ranks);

    /// Replaces the addresses in all its frames. For `full`, see Naming::named.
    void apply_names(const Naming& naming, bool full = false);
};

}  // namespace debugger_stop
