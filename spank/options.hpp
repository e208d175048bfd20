#pragma once

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>

#include "spank/spank.hpp"

namespace debugger_stop {

enum class Option : std::size_t {
    stop,
    stop_at,
    stop_if,
    program,
    ranks,
    timeout,
    proctable,
    crash,
    hang,
    mpi,
    report,
    cores,
    on_hang
};

struct OptionSpec {
    enum Argument { none, required, optional };  // As getopt numbers them.

    const char* name;
    const char* variable;
    Argument argument;
    const char* argument_name;
    const char* help;
    /// It only qualifies other options, so its variable alone leaves srun as it is.
    bool is_qualifier = false;
};

/// In the order of Option.
inline constexpr std::array option_specs{
    OptionSpec{"debugger-stop", "SLURM_DEBUGGER_STOP", OptionSpec::none, nullptr,
               "stop every rank at its first instruction, for a debugger to attach"},
    OptionSpec{"debugger-stop-at", "SLURM_DEBUGGER_STOP_AT", OptionSpec::required, "LOCATION",
               "stop at a function or a line instead, such as main, MPI_Init or heat.c:11"},
    OptionSpec{"debugger-stop-if", "SLURM_DEBUGGER_STOP_IF", OptionSpec::required, "CONDITION",
               "stop there only when CONDITION holds, such as 'iteration == 3'", true},
    OptionSpec{"debugger-program", "SLURM_DEBUGGER_PROGRAM", OptionSpec::required, "NAME",
               "look through wrappers: the rank is the first process that executes NAME", true},
    OptionSpec{"debugger-ranks", "SLURM_DEBUGGER_RANKS", OptionSpec::required, "LIST",
               "stop only these ranks, such as 0,3,8-15", true},
    OptionSpec{"debugger-timeout", "SLURM_DEBUGGER_TIMEOUT", OptionSpec::required, "TIME",
               "after TIME (90s, 10m, 2h), continue the ranks that no debugger has", true},
    OptionSpec{"debugger-proctable", "SLURM_DEBUGGER_PROCTABLE", OptionSpec::required, "FILE",
               "write each rank's node, pid and program to FILE as JSON"},
    OptionSpec{"debugger-crash", "SLURM_DEBUGGER_CRASH", OptionSpec::optional, "stop",
               "when a rank fails, print the merged stacks; with stop, keep it alive at the fault"},
    OptionSpec{"debugger-hang", "SLURM_DEBUGGER_HANG", OptionSpec::required, "TIME",
               "say why, with the stacks, when no rank has moved for TIME, and before the time limit"},
    OptionSpec{"debugger-mpi", "SLURM_DEBUGGER_MPI", OptionSpec::none, nullptr,
               "record MPI calls, so that sdebug why, deadlock and queues work on any MPI"},
    OptionSpec{"debugger-report", "SLURM_DEBUGGER_REPORT", OptionSpec::required, "DIR",
               "also save each crash or hang report as a snapshot under DIR", true},
    OptionSpec{"debugger-cores", "SLURM_DEBUGGER_CORES", OptionSpec::required, "odd|all|LIST",
               "and the core files of these ranks", true},
    OptionSpec{
        "debugger-on-hang", "SLURM_DEBUGGER_ON_HANG", OptionSpec::required, "ACTION",
        "after a deadlock: report, stop, cancel or requeue; with +blocked, also if a rank blocks the job",
        true},
};

inline bool means_off(const char* text) {
    return std::ranges::any_of(std::array{"0", "no", "off", "false"},
                               [&](const char* word) { return strcasecmp(text, word) == 0; });
}

/// The variable in which Slurm itself carries an option that was given, after `prefix`.
inline std::array<char, 96> carrier_of(const OptionSpec& spec, const char* prefix = "") {
    std::array<char, 96> name{};
    std::snprintf(name.data(), name.size(), "%s_SLURM_SPANK_OPTION_debugger_stop_%s", prefix, spec.name);
    std::ranges::replace(name, '-', '_');
    return name;
}

/// `callback` gets the option's index as its first argument.
inline void register_options(spank_t spank, spank_opt_cb_f callback) {
    int index = 0;
    for (const OptionSpec& spec : option_specs) {
        // Slurm copies the strings; its struct merely lacks const.
        spank_option option{const_cast<char*>(spec.name),
                            const_cast<char*>(spec.argument_name),
                            const_cast<char*>(spec.help),
                            spec.argument,
                            index++,
                            callback};
        spank_option_register(spank, &option);
    }
}

}  // namespace debugger_stop
