// sdebug's command line.

#include <algorithm>
#include <csignal>
#include <cstring>

#include <CLI/CLI.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "sdebug/commands/output.hpp"

namespace debugger_stop {
namespace {

constexpr const char* examples =
    R"(STEP is 12.0, 12, 12.batch, 12.interactive, 12_3, 12+1 or 12.0+1. Without one: the current allocation,
else your running jobs. Among several steps, the only stopped one wins.

Examples:
  srun --debugger-stop -n 32 ./app &    start a job with its ranks stopped
  sdebug ranks                          where are they?
  sdebug gdb --ranks 17                 debug one; the others run on
  sdebug gdb 12.0 --ranks 0,1 -- -tui   two in one gdb, with arguments for gdb
  sdebug ranks 12 --program app         look beneath a wrapper
  sdebug why                            my job hangs or is slow; which rank is at fault?
  sdebug stacks                         where is each rank?
  sdebug deadlock                       who waits for whom?
  sdebug continue                       let them all run
  sdebug doctor --nodes 'n[1-4]'        is it installed properly there?

Exit status: 0 done, 1 failed, 2 wrong usage, 3 done for only some ranks.)";

/// An option whose text goes to `take`, which throws if it is wrong.
template <typename Take>
CLI::Option* add_parsed(CLI::App& command, const std::string& name, const std::string& value,
                        const std::string& help, const Take& take) {
    const auto guarded = [name, take](const std::string& text) {
        try {
            take(text);
        } catch (const Error& error) {
            throw UsageError("{}: {}", split(name, ",").back(), error.what());
        }
    };
    return command.add_option_function<std::string>(name, guarded, help)->type_name(value);
}

template <typename Value, typename Result>
void add_choice(CLI::App& command, const std::string& name, const std::string& help,
                const std::vector<std::pair<std::string, Value>>& choices, Result& result) {
    std::string names;
    for (const auto& choice : choices) names += (names.empty() ? "" : "|") + choice.first;
    add_parsed(command, name, names, help, [&result, choices, names](const std::string& text) {
        const auto found = std::ranges::find(choices, text, &std::pair<std::string, Value>::first);
        if (found == choices.end()) throw Error("{} is not one of {}", in_quotes(text), names);
        result = found->second;
    });
}

/// A bare number is seconds here, and not Slurm's minutes.
Duration parse_seconds(const std::string& text) {
    const bool is_bare = text.find_first_not_of("0123456789. ") == std::string::npos;
    const auto limit = parse_time_limit(is_bare ? text + "s" : text);
    if (!limit) throw Error("it must be more than 0");
    return *limit;
}

/// "--ranks 0, 1" must not make 1 the job.
std::vector<std::string> with_lists_joined(std::vector<std::string> arguments) {
    std::vector<std::string> joined;
    for (std::string& argument : arguments) {
        if (!joined.empty() && joined.back().ends_with(',') && !argument.starts_with('-')) {
            joined.back() += argument;
        } else {
            joined.push_back(std::move(argument));
        }
    }
    return joined;
}

/// Linux allows an argument only 128 KiB, so "@FILE" stands for the list in that file.
std::string with_files_read(const std::vector<std::string>& lists) {
    constexpr std::size_t largest_file = 16 << 20;
    std::string all;
    for (const std::string& list : lists) {
        const auto text = list.starts_with('@') ? read_file(list.substr(1), largest_file) : list;
        if (!text) throw Error("cannot read {}: {}", in_quotes(list.substr(1)), std::strerror(errno));
        all.append(text->starts_with("\xef\xbb\xbf") ? text->substr(3) : *text) += ',';
    }
    return all;
}

/// Slurm's commands go to the cluster that these name, but its library does not, and would find another job
/// of the same number here.
void require_this_cluster(const std::string& option) {
    const auto check = [](std::string_view source, const char* name) {
        if (name == nullptr || *name == '\0' || lower_case(trim(name)) == lower_case(slurm::cluster_name()))
            return;
        throw UsageError(
            "{} names {}, but sdebug reaches only this host's cluster, {}; run it on that one, or add -M {}",
            source, in_quotes(name), slurm::cluster_name(), slurm::cluster_name());
    };
    if (!option.empty()) return check("-M", option.c_str());
    for (const char* variable : {"SLURM_CLUSTERS", "SLURM_CLUSTER_NAME"})
        check(variable, std::getenv(variable));
}

class CommandLine {
public:
    CommandLine() {
        app_.footer(examples)->require_subcommand(0, 1);
        app_.set_version_flag("-V,--version", "sdebug " VERSION);

        CLI::App& why = add_step_command(
            "why", "Say why the job is not getting on, and which ranks are at fault", run_why);
        add_formats(why);
        add_parsed(why, "--for", "SECONDS", "How long to observe the ranks (default: 1)",
                   [this](const std::string& text) { invocation_.observation = parse_seconds(text); });

        add_formats(add_step_command("ranks", "List each rank's node, pid, state and program", run_ranks));
        add_formats(add_step_command("continue", "Let stopped ranks run", run_continue));
        add_formats(add_step_command("stop", "Stop running ranks", run_stop));
        for (CLI::App* debugger :
             {&add_step_command("gdb",
                                "Run gdb on the chosen ranks (default: a crashed one, or rank 0); its own "
                                "arguments go after --",
                                run_gdb),
              &add_step_command("gdbserver", "Serve one rank on standard input and output, for IDEs",
                                run_gdbserver)}) {
            debugger->add_flag("--keep-stopped", invocation_.keep_stopped,
                               "Leave the other stopped ranks stopped");
        }

        CLI::App& stacks =
            add_step_command("stacks", "Show every thread of every rank as one tree", run_stacks);
        add_formats(stacks, {{"dot", Format::dot}, {"folded", Format::folded}, {"html", Format::html}});
        stacks.add_flag_callback(
            "--no-lines", [this] { invocation_.stacks.with_lines = false; },
            "Functions only, which is faster");
        stacks.add_flag("--full", invocation_.stacks.full,
                        "Also show start-up code, the insides of MPI, and all recursion");
        add_choice<Threads>(stacks, "--threads",
                            "Which threads to show (default: busy, which leaves out idle ones of libraries)",
                            {{"all", Threads::all}, {"busy", Threads::busy}, {"main", Threads::main}},
                            invocation_.threads);
        add_parsed(stacks, "-n,--samples", "N",
                   "Look N times, 0.1 s apart, to tell stuck ranks from moving ones",
                   [this](const std::string& text) {
                       invocation_.stacks.samples = parse_number<unsigned>(trim(text)).value_or(0);
                       if (invocation_.stacks.samples < 1 || invocation_.stacks.samples > 10000)
                           throw Error("{} is not a number from 1 to 10000", in_quotes(text));
                   });

        add_formats(add_step_command("queues", "List MPI's pending sends and receives", run_queues));
        add_formats(add_step_command("deadlock", "Say who waits for whom in MPI", run_deadlock),
                    {{"dot", Format::dot}});

        CLI::App& doctor =
            add_command("doctor", "Check the installation, here and on a job's nodes", run_doctor);
        add_formats(doctor);
        add_parsed(doctor, "-w,--nodes", "LIST", "Check these nodes",
                   [this](const std::string& text) { invocation_.nodes = text; });
    }

    ExitStatus run(std::vector<std::string> arguments) {
        if (const auto dashes = std::ranges::find(arguments, "--");
            dashes != arguments.end() && arguments.front() == "gdb") {
            invocation_.gdb_arguments.assign(dashes + 1, arguments.end());
            arguments.erase(dashes, arguments.end());
        }
        if (!arguments.empty() && arguments.front() == "help") arguments.front() = "--help";
        if (!arguments.empty() && !arguments.front().starts_with('-')) require_command(arguments.front());
        arguments = with_lists_joined(std::move(arguments));
        std::ranges::reverse(arguments);  // As CLI11 takes them.
        try {
            app_.parse(arguments);
        } catch (const CLI::Success& request) {
            return static_cast<ExitStatus>(app_.exit(request));
        } catch (const CLI::ParseError& error) {
            throw UsageError("{}; see sdebug --help{}", printable(error.what()),
                             app_.got_subcommand("gdb") ? " (gdb's own arguments go after --)" : "");
        }
        if (command_ == nullptr) throw UsageError("name a command\n\n{}", app_.help());
        try {
            invocation_.ranks_were_given = !rank_lists_.empty();
            if (invocation_.ranks_were_given)
                invocation_.selection = Selection::parse(with_files_read(rank_lists_));
        } catch (const Error& error) {
            throw UsageError("--ranks: {}", error.what());
        }
        invocation_.selection.program = program_;
        invocation_.is_for_stacks = command_ == run_stacks;
        invocation_.is_for_debugger = command_ == run_gdb || command_ == run_gdbserver;
        slurm::initialize();
        require_this_cluster(cluster_);
        return command_(invocation_);
    }

private:
    using Command = ExitStatus (*)(const Invocation&);

    void require_command(const std::string& word) const {
        std::vector<std::string> names;
        for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
        if (std::ranges::contains(names, word)) return;
        const auto guess = nearest(lower_case(word), names);
        throw UsageError("{} is not a command; {}", in_quotes(word),
                         guess ? "did you mean " + *guess + "?" : "see sdebug --help");
    }

    CLI::App& add_command(const std::string& name, const std::string& help, Command command) {
        CLI::App& app = *app_.add_subcommand(name, help)->callback([this, command] { command_ = command; });
        add_parsed(app, "STEP", "", "A job or step", [this, &app](const std::string& text) {
            // The value of an unknown option lands here. CLI11 complains of the option itself afterwards.
            if (app.remaining().empty()) invocation_.step = StepName::parse(text);
        });
        add_parsed(app, "-j,--job", "STEP", "The same", [this](const std::string& text) {
            invocation_.step = StepName::parse(text);
        })->excludes("STEP");
        app.add_option("-M,--clusters", cluster_, "Only this host's own cluster is accepted")
            ->type_name("NAME");
        add_parsed(app, "-t,--timeout", "SECONDS", "How long a node may take to answer (default: 30)",
                   [this](const std::string& text) { invocation_.timeout = parse_seconds(text); });
        return app;
    }

    CLI::App& add_step_command(const std::string& name, const std::string& help, Command command) {
        CLI::App& app = add_command(name, help, command);
        app.add_option("-r,--rank,--ranks", rank_lists_,
                       "Only these ranks, such as 0,3,8-15 or all or @FILE; 5/4242 is the process with that "
                       "pid beneath rank 5")
            ->type_name("LIST")
            ->allow_extra_args(false);
        app.add_option("-p,--program", program_, "The processes of this name beneath each rank")
            ->type_name("NAME");
        app.add_flag("--wait", invocation_.wait, "Wait for a stopped step to appear");
        return app;
    }

    void add_formats(CLI::App& command, std::vector<std::pair<std::string, Format>> formats = {}) {
        formats.insert(formats.begin(), {{"text", Format::text}, {"json", Format::json}});
        add_choice(command, "-f,--format", "The output's format", formats, invocation_.format);
    }

    CLI::App app_{"Debug the ranks of a running Slurm job step.", "sdebug"};
    Invocation invocation_;
    std::vector<std::string> rank_lists_;
    std::string program_;
    std::string cluster_;
    Command command_ = nullptr;
};

}  // namespace
}  // namespace debugger_stop

int main(int argc, char** argv) {
    using namespace debugger_stop;
    std::signal(SIGPIPE, SIG_IGN);
    try {
        return static_cast<int>(CommandLine().run({argv + 1, argv + argc}));
    } catch (const UsageError& error) {
        warn(error.what());
        return static_cast<int>(ExitStatus::wrong_usage);
    } catch (const std::exception& error) {
        warn(error.what());
        return static_cast<int>(ExitStatus::failed);
    }
}
