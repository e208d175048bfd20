#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/analysis/threads.hpp"
#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/base/error.hpp"
#include "debugger_stop/protocol/agent.hpp"
#include "sdebug/target/step_name.hpp"

namespace debugger_stop {

enum class Format { text, json, dot, folded, html };

enum class ExitStatus { done = 0, failed = 1, wrong_usage = 2, partly_done = 3 };

class UsageError : public Error {
public:
    using Error::Error;
};

class Connection;

/// The options of `sdebug snapshot`.
struct SaveOptions {
    std::string folder;
    std::optional<CoreChoice> cores;
    /// srun has put its report on standard input. `folder` then gets a number if it exists.
    bool is_of_a_report = false;
};

/// The command line, parsed.
struct Invocation {
    std::optional<StepName> step;
    Selection selection;
    bool ranks_were_given = false;
    Format format = Format::text;
    Duration timeout = std::chrono::seconds(30);
    bool wait = false;

    bool is_for_debugger = false;
    bool is_for_stacks = false;
    bool keep_stopped = false;
    std::vector<std::string> gdb_arguments;
    std::optional<std::string> nodes;
    TakeStacks stacks;
    std::optional<Threads> threads;
    Duration observation{};  ///< How long `why` samples.
    ReadValues values;
    RunRanks run;
    SaveOptions save;
    std::map<std::string, std::string> watch;  ///< By the names of srun's options, and unparsed.
    std::optional<std::string> from;           ///< A snapshot's folder, in place of a step.

    std::shared_ptr<Connection> connection;  ///< The shell's, which all its commands use.
};

// One file each, in commands/.
ExitStatus run_ranks(const Invocation& invocation);
ExitStatus run_continue(const Invocation& invocation);
ExitStatus run_stop(const Invocation& invocation);
ExitStatus run_to_destination(const Invocation& invocation);
ExitStatus run_print(const Invocation& invocation);
ExitStatus run_gdb(const Invocation& invocation);
ExitStatus run_gdbserver(const Invocation& invocation);
ExitStatus run_stacks(const Invocation& invocation);
ExitStatus run_queues(const Invocation& invocation);
ExitStatus run_deadlock(const Invocation& invocation);
ExitStatus run_why(const Invocation& invocation);
ExitStatus run_snapshot(const Invocation& invocation);
ExitStatus run_doctor(const Invocation& invocation);

}  // namespace debugger_stop
