#include "sdebug/cli/command_line.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <iostream>

#include <CLI/CLI.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/expression.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "sdebug/cli/shell.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/watch/watch.hpp"

namespace debugger_stop {
namespace {

constexpr const char* examples =
    R"(STEP is 12.0, 12, 12.batch, 12.interactive, 12_3, 12+1 or 12.0+1. Without one: the current allocation,
else your running jobs. Among several steps, the only stopped one wins.

Examples:
  srun --debugger-stop -n 32 ./app &    start a job with its ranks stopped
  sdebug ranks                          where are they?
  sdebug continue --to heat.c:11        run them all to a line; --if 'step == 3' says when
  sdebug next                           take each over one line
  sdebug print residual 'field[7]'      a value on every rank
  sdebug shell                          the same commands at a prompt, and quicker
  sdebug gdb --ranks 17                 debug one; the others run on
  sdebug gdb 12.0 --ranks 0,1 -- -tui   two in one gdb, with arguments for gdb
  sdebug ranks 12 --program app         look beneath a wrapper
  sdebug why                            my job hangs or is slow; which rank is at fault?
  sdebug stacks                         where is each rank?
  sdebug deadlock                       who waits for whom?
  sdebug snapshot -o saved --cores odd  keep the evidence
  sdebug why --from saved               read it after the job has gone
  sdebug continue                       let them all run
  sdebug watch 12                       report that job's crashes and hangs from now on
  srun -n 32 sdebug run --stop ./app &  stop the ranks where there is no plugin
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
    /// `shell` has the settings of the shell that the line is typed at, if there is one.
    explicit CommandLine(const Invocation* shell)
        : invocation_(shell != nullptr ? *shell : Invocation()), is_in_shell_(shell != nullptr) {
        app_.require_subcommand(0, 1);
        if (!is_in_shell_) app_.footer(examples)->set_version_flag("-V,--version", "sdebug " VERSION);

        CLI::App& why = add_step_command(
            "why", "Say why the job is not getting on, and which ranks are at fault", run_why);
        add_formats(why);
        add_parsed(why, "--for", "SECONDS", "How long to observe the ranks (default: 1)",
                   [this](const std::string& text) { invocation_.observation = parse_seconds(text); });

        add_formats(add_step_command("ranks", "List each rank's node, pid, state and program", run_ranks));
        add_source_commands();
        add_formats(add_step_command("stop", "Stop running ranks", run_stop));
        add_debugger(
            "gdb",
            "Run gdb on the chosen ranks (default: a crashed one, or rank 0); its own arguments go after --",
            run_gdb);
        if (!is_in_shell_)
            add_debugger("gdbserver", "Serve one rank on standard input and output, for IDEs", run_gdbserver);

        CLI::App& stacks =
            add_step_command("stacks", "Show every thread of every rank as one tree", run_stacks);
        add_formats(stacks, {{"dot", Format::dot}, {"folded", Format::folded}, {"html", Format::html}});
        stacks.add_flag_callback(
            "--no-lines", [this] { invocation_.stacks.with_lines = false; },
            "Functions only, which is faster");
        stacks.add_flag("--full", invocation_.stacks.full,
                        "Also show start-up code, the insides of MPI, and all recursion");
        stacks.add_flag("--args", invocation_.stacks.variables.arguments, "Show the arguments of each frame");
        stacks.add_flag("--locals", invocation_.stacks.variables.locals, "Show its local variables");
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
        add_snapshot();
        if (is_in_shell_) {
            app_.add_subcommand("focus", "Choose the ranks for the commands that follow, or show them")
                ->add_option("LIST", rank_lists_, "Such as 0,3,8-15, or all");
            app_.add_subcommand("quit", "Leave the shell, and the ranks as they are")->alias("exit");
            for (const auto& [alias, name] :
                 {std::pair("p", "print"), {"n", "next"}, {"c", "continue"}, {"bt", "stacks"}, {"q", "quit"}})
                app_.get_subcommand(name)->alias(alias);
            return;
        }
        for (const char* name : {"ranks", "stacks", "queues", "deadlock", "why", "print", "gdb"})
            app_.get_subcommand(name)
                ->add_option("--from", invocation_.from, "Read a snapshot in place of a step")
                ->type_name("DIR");
        add_formats(
            add_step_command("shell", "Take these commands at a prompt, or from standard input", run_shell));
        add_watch();
        // Only for the help: the sdebug on the PATH carries this one out.
        CLI::App& run =
            *app_.add_subcommand("run", "Put this before each rank's program, to debug it with no plugin");
        run.footer("The exit status is the program's.");
        run.add_flag("--stop")->description("Stop at the program's first instruction, until sdebug continue");
        run.add_flag("--mpi")->description(
            "Record MPI calls, so that why, deadlock and queues work on any MPI");
        run.add_option("PROGRAM")->description("And its arguments, as in srun -n 32 sdebug run --stop ./app");

        CLI::App& doctor =
            add_command("doctor", "Check the installation, here and on a job's nodes", run_doctor);
        add_formats(doctor);
        add_parsed(doctor, "-w,--nodes", "LIST", "Check these nodes",
                   [this](const std::string& text) { invocation_.nodes = text; });
    }

    ParsedCommand parse(Words arguments) {
        if (const auto dashes = std::ranges::find(arguments, "--");
            dashes != arguments.end() && arguments.front() == "gdb") {
            invocation_.gdb_arguments.assign(dashes + 1, arguments.end());
            arguments.erase(dashes, arguments.end());
        }
        if (!arguments.empty() && arguments.front() == "help") {
            arguments.erase(arguments.begin());
            arguments.emplace_back("--help");
        }
        if (!arguments.empty() && !arguments.front().starts_with('-')) require_command(arguments.front());
        if (!arguments.empty() && is_one_of(arguments.front(), "print p continue c"))
            arguments = with_expressions_joined(std::move(arguments));
        arguments = with_lists_joined(std::move(arguments));
        // A step that follows it is not its value.
        if (const auto crash = std::ranges::find(arguments, "--crash");
            crash != arguments.end() && (crash + 1 == arguments.end() || crash[1] != "stop"))
            *crash = "--crash=on";
        std::ranges::reverse(arguments);  // As CLI11 takes them.
        try {
            app_.parse(arguments);
        } catch (const CLI::Success& request) {
            app_.exit(request);
            std::cout.flush();
            return {};
        } catch (const CLI::ParseError& error) {
            const auto commands = app_.get_subcommands();
            throw UsageError(
                "{}; see {}{}", printable(error.what()),
                commands.empty() || is_in_shell_ ? help_command()
                                                 : "sdebug " + commands.front()->get_name() + " --help",
                app_.got_subcommand("gdb")     ? " (gdb's own arguments go after --)"
                : app_.got_subcommand("print") ? " (an expression that starts with - goes after --)"
                                               : "");
        }
        if (app_.get_subcommands().empty()) throw UsageError("name a command\n\n{}", app_.help());

        try {
            invocation_.ranks_were_given |= !rank_lists_.empty();
            const std::string program = program_.value_or(invocation_.selection.program);
            if (!rank_lists_.empty()) invocation_.selection = Selection::parse(with_files_read(rank_lists_));
            invocation_.selection.program = program;
        } catch (const Error& error) {
            throw UsageError("{}: {}",
                             app_.get_subcommands().front()->get_name() == "focus" ? "focus" : "--ranks",
                             error.what());
        }
        if (command_ == run_print) take_expressions();
        if (command_ == run_stacks) check_stacks();
        if (command_ == run_continue && !invocation_.run.destination.empty()) command_ = run_to_destination;
        invocation_.is_for_stacks = command_ == run_stacks || command_ == run_snapshot;
        invocation_.is_for_debugger = command_ == run_gdb || command_ == run_gdbserver ||
                                      command_ == run_to_destination || command_ == run_shell ||
                                      command_ == run_watch;
        if (invocation_.from) check_from();
        if (command_ == run_snapshot &&
            (!invocation_.selection.workers.empty() || !invocation_.selection.program.empty()) &&
            invocation_.save.cores)
            throw UsageError(
                "--cores is for whole ranks, and goes with neither --program nor a process in --ranks");
        if (!is_in_shell_ && !invocation_.from) {
            slurm::initialize();
            require_this_cluster(cluster_);
        }
        return {app_.get_subcommands().front()->get_name(), command_, std::move(invocation_)};
    }

    /// The commands, or the options of one.
    Words words_after(const std::string& command) const {
        Words words;
        for (const CLI::App* app : app_.get_subcommands({})) {
            if (command.empty()) words.push_back(app->get_name());
            if (command.empty() || !app->check_name(command)) continue;
            for (const CLI::Option* option :
                 app->get_options([](const CLI::Option* one) { return !one->get_group().empty(); })) {
                for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
            }
        }
        return words;
    }

private:
    using Command = ExitStatus (*)(const Invocation&);

    std::string help_command() const { return is_in_shell_ ? "help" : "sdebug --help"; }

    void require_command(const std::string& word) const {
        if (!words_after(word).empty()) return;
        for (const auto& [habits, ours] :
             {std::pair("b break tbreak until advance", "continue --to LOCATION"),
              {"s step", "next"},
              {"where backtrace", "stacks"},
              {"info", "stacks --args --locals"},
              {is_in_shell_ ? "rank thread inferior" : "", "focus LIST"}}) {
            if (is_one_of(word, habits))
                throw UsageError("{} is not a command; use {}", in_quotes(word), ours);
        }
        const std::string guess = suggestion(lower_case(word), words_after(""));
        throw UsageError("{} is not a command{}", in_quotes(word),
                         guess.empty() ? "; see " + help_command() : guess);
    }

    void add_source_commands() {
        CLI::App& print =
            add_step_command("print", "Show a value on every rank, with equal values folded", run_print);
        add_formats(print);
        print.add_option("EXPRESSION", operands_, "Such as residual, 'grid->field[7]' or 'u(1:4,2)'")
            ->required();
        print
            .add_option("--frame", invocation_.values.function,
                        "Use this function's frame (default: the innermost that has the names)")
            ->type_name("FUNCTION");

        CLI::App& resume = add_step_command(
            "continue", "Let stopped ranks run, or run them to a function or a line", run_continue);
        add_formats(resume);
        BreakpointSpec& destination = invocation_.run.destination;
        CLI::Option* to = add_parsed(resume, "--to", "LOCATION",
                                     "Stop each rank at this function or FILE:LINE, within --timeout",
                                     [&](const std::string& text) {
                                         const BreakpointSpec place = BreakpointSpec::parse(text);
                                         destination = {place.name, place.line, destination.condition};
                                     });
        add_parsed(resume, "--if", "CONDITION", "Only when this holds there", [&](const std::string& text) {
            destination.condition = TypedExpression(text).text();
        })->needs(to);
        resume
            .add_flag("--pending", invocation_.run.may_be_loaded_later,
                      "The place is in a library that is yet to be loaded")
            ->needs(to);

        add_formats(
            add_step_command("next", "Take every stopped rank over one line of source", run_to_destination));
    }

    /// `print 12.0 residual` has a step, and `print 12` has none.
    void take_expressions() {
        const std::string& first = operands_.front();
        const bool may_be_step = !is_in_shell_ && !invocation_.step && operands_.size() > 1 &&
                                 std::isdigit(static_cast<unsigned char>(first[0])) != 0;
        if (may_be_step && first.find_first_of(" *-/") == std::string::npos) {
            invocation_.step = StepName::parse(first);
            operands_.erase(operands_.begin());
        }
        constexpr std::size_t most_expressions = 64;
        Words& expressions = invocation_.values.expressions;
        try {
            for (const std::string& operand : operands_) {
                for (const std::string& text : split_expressions(operand))
                    expressions.push_back(TypedExpression(text).text());
            }
        } catch (const Error& error) {
            throw UsageError("{}", error.what());
        }
        if (expressions.size() > most_expressions)
            throw UsageError("print takes at most {} expressions", most_expressions);
    }

    void add_snapshot() {
        CLI::App& snapshot = add_step_command(
            "snapshot", "Save all that is known in a folder, for --from and a browser", run_snapshot);
        add_formats(snapshot);
        SaveOptions& save = invocation_.save;
        snapshot.add_option("-o,--output", save.folder, "The folder to make")->type_name("DIR")->required();
        add_parsed(snapshot, "--cores", "odd|all|LIST",
                   "Also write these ranks' core files; odd is the culprits and one rank of each stack",
                   [&save](const std::string& text) { save.cores = CoreChoice::parse(text); });
        snapshot.add_flag("--of-a-report", save.is_of_a_report)->group("");
    }

    void add_watch() {
        CLI::App& watch =
            add_command("watch", "Report crashes and hangs of a running step, with no plugin", run_watch);
        const auto add = [&](const std::string& name, const std::string& value, const std::string& help) {
            return add_parsed(watch, "--" + name, value, help, [this, name](const std::string& text) {
                invocation_.watch["debugger-" + name] = text;
            });
        };
        add("crash", "", "When a rank fails, print the merged stacks; --crash=stop keeps it alive")
            ->expected(0, 1);
        add("hang", "TIME",
            "Say why when no rank has moved for TIME (with neither option: --crash --hang 10m)");
        add("report", "DIR", "Also save each report as a snapshot under DIR");
        add("cores", "odd|all|LIST", "And the core files of these ranks");
        add("on-hang", "ACTION",
            "After a deadlock: report, stop, cancel or requeue; with +blocked, also if a rank blocks the "
            "job");
        watch.add_flag("--wait", invocation_.wait, "Wait for a step that is not running yet");
    }

    void check_from() const {
        const TakeStacks& stacks = invocation_.stacks;
        if (invocation_.step || invocation_.wait)
            throw UsageError("--from takes the place of a step, and goes with neither one nor --wait");
        if (!invocation_.selection.program.empty() || !invocation_.selection.workers.empty() ||
            stacks.samples > 1 || stacks.full || !stacks.with_lines || invocation_.observation != Duration())
            throw UsageError(
                "a snapshot has one look at whole ranks, so --from goes with none of --program, --samples, "
                "--full, --no-lines and --for");
    }

    void check_stacks() const {
        if (!invocation_.stacks.variables.any()) return;
        if (invocation_.stacks.samples > 1 || !invocation_.stacks.with_lines)
            throw UsageError("--args and --locals go with neither --samples nor --no-lines");
        if (invocation_.format == Format::dot || invocation_.format == Format::folded)
            throw UsageError("--args and --locals need the format text, json or html");
    }

    void add_debugger(const std::string& name, const std::string& help, Command command) {
        add_step_command(name, help, command)
            .add_flag("--keep-stopped", invocation_.keep_stopped, "Leave the other stopped ranks stopped");
    }

    CLI::App& add_command(const std::string& name, const std::string& help, Command command) {
        CLI::App& app = *app_.add_subcommand(name, help)->callback([this, command] { command_ = command; });
        if (!is_in_shell_) add_step_options(app, command != run_print);
        add_parsed(app, "-t,--timeout", "SECONDS", "How long a node may take to answer (default: 30)",
                   [this](const std::string& text) { invocation_.timeout = parse_seconds(text); });
        return app;
    }

    void add_step_options(CLI::App& app, bool has_step_operand) {
        const auto take_step = [this, &app](const std::string& text) {
            // The value of an unknown option lands here. CLI11 complains of the option itself afterwards.
            if (!app.remaining().empty()) return;
            if (std::error_code ignored; text.find_first_not_of("0123456789._+ ") != std::string::npos &&
                                         std::filesystem::is_directory(text, ignored))
                throw Error("{} is a folder; a snapshot is read with --from, and written with -o",
                            in_quotes(text));
            invocation_.step = StepName::parse(text);
        };
        CLI::Option* operand =
            has_step_operand ? add_parsed(app, "STEP", "", "A job or step", take_step) : nullptr;
        CLI::Option* job =
            add_parsed(app, "-j,--job", "STEP",
                       has_step_operand ? "The same" : "A job or step, which may also come first", take_step);
        if (operand != nullptr) job->excludes(operand);
        app.add_option("-M,--clusters", cluster_, "Only this host's own cluster is accepted")
            ->type_name("NAME");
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
        if (!is_in_shell_) app.add_flag("--wait", invocation_.wait, "Wait for a stopped step to appear");
        return app;
    }

    void add_formats(CLI::App& command, std::vector<std::pair<std::string, Format>> formats = {}) {
        formats.insert(formats.begin(), {{"text", Format::text}, {"json", Format::json}});
        add_choice(command, "-f,--format", "The output's format", formats, invocation_.format);
    }

    CLI::App app_{"Debug the ranks of a running Slurm job step.", "sdebug"};
    Invocation invocation_;
    bool is_in_shell_;
    Words operands_;
    std::vector<std::string> rank_lists_;
    std::optional<std::string> program_;
    std::string cluster_;
    Command command_ = nullptr;
};

}  // namespace

ParsedCommand parse_command(Words arguments, const Invocation* shell) {
    return CommandLine(shell).parse(std::move(arguments));
}

Words words_after(const std::string& command, const Invocation& shell) {
    return CommandLine(&shell).words_after(command);
}

ExitStatus reporting_errors(const std::function<ExitStatus()>& command) try {
    return command();
} catch (const UsageError& error) {
    warn(error.what());
    return ExitStatus::wrong_usage;
} catch (const std::exception& error) {
    warn(error.what());
    return ExitStatus::failed;
}

}  // namespace debugger_stop
