// sdebug shell: the other commands, one after another on one connection.
#include "sdebug/cli/shell.hpp"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "debugger_stop/base/text.hpp"
#include "sdebug/cli/command_line.hpp"
#include "sdebug/cli/prompt.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/target/choice.hpp"

namespace debugger_stop {
namespace {

class Shell {
public:
    explicit Shell(const Invocation& invocation) : settings_(invocation) {
        settings_.connection = connect_to_chosen_step(invocation);
        // The side step is to be on all nodes, whatever the focus comes to be.
        settings_.connection->ask({}, ListRanks{});
        settings_.step = StepName::parse(settings_.connection->target().name());
        settings_.wait = false;
    }

    bool is_over() const { return is_over_; }

    ExitStatus obey(std::string_view line) {
        return reporting_errors([&] {
            Words words = split_line(line);
            if (!words.empty() && words.front() == "sdebug") words.erase(words.begin());
            if (words.empty()) return ExitStatus::done;
            ParsedCommand command = parse_command(std::move(words), &settings_);
            is_over_ = command.name == "quit";
            if (command.name == "focus") focus(command.invocation);
            if (command.run == nullptr) return ExitStatus::done;

            // gdb's packets have a side step to themselves.
            if (command.run == run_gdb) command.invocation.connection.reset();
            settings_.connection->begin_command(command.invocation.timeout);
            const ExitStatus status = command.run(command.invocation);
            for (const int signal : {SIGINT, SIGQUIT}) std::signal(signal, SIG_DFL);
            return status;
        });
    }

    std::string prompt() const {
        const RankSet focus = settings_.selection.ranks();
        return fmt::format("(sdebug {}{}) ", settings_.connection->target().name(),
                           focus == RankSet::all() ? "" : " " + focus.described());
    }

    /// What may follow the words of a line.
    Words completions(std::string_view before, std::string_view start) const try {
        const Words words = split_line(before);
        if (words.empty() || start.starts_with('-'))
            return words_after(words.empty() ? "" : words.front(), settings_);
        return is_one_of(words.front(), "print p") ? variables() : Words();
    } catch (const std::exception&) {
        return {};
    }

private:
    void focus(const Invocation& chosen) {
        const Target& target = connect_to_chosen_step(chosen)->target();
        settings_.selection = chosen.selection;
        settings_.ranks_were_given = chosen.selection.ranks() != RankSet::all();
        if (settings_.format == Format::text)
            print(
                fmt::format("the focus is on {} of step {}\n", ranks_in_focus().described(), target.name()));
    }

    RankSet ranks_in_focus() const {
        return settings_.selection.ranks().common(settings_.connection->target().ranks());
    }

    /// Those in the frames of one rank.
    Words variables() const {
        const Selection first{RankSet::only(ranks_in_focus().front()), {}, settings_.selection.program};
        Words names;
        for (const Frame& frame :
             settings_.connection->ask(first, TakeStacks{.variables = {true, true}}).stacks.frames) {
            for (const FrameVariable& variable : frame.variables) names.push_back(printable(variable.name));
        }
        return names;
    }

    Invocation settings_;
    bool is_over_ = false;
};

}  // namespace

ExitStatus run_shell(const Invocation& invocation) {
    Shell shell(invocation);
    if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
        Prompt prompt(std::bind_front(&Shell::completions, &shell));
        while (const auto line = shell.is_over() ? std::nullopt : prompt.read(shell.prompt()))
            shell.obey(*line);
        return ExitStatus::done;
    }

    // A script goes on after a failure, because a later line may be the one that continues the ranks.
    ExitStatus worst = ExitStatus::done;
    for (std::string line; !shell.is_over() && std::getline(std::cin, line);) {
        const ExitStatus status = shell.obey(line.starts_with("\xef\xbb\xbf") ? line.substr(3) : line);
        if (status != ExitStatus::done && (worst == ExitStatus::done || worst == ExitStatus::partly_done))
            worst = status;
    }
    return worst;
}

}  // namespace debugger_stop
