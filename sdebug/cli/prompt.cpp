#include "sdebug/cli/prompt.hpp"

#include <editline/readline.h>

#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <set>

#include "debugger_stop/base/text.hpp"
#include "sdebug/commands/output.hpp"

namespace debugger_stop {
namespace {

// The library's callbacks take no argument of ours.
Prompt::Complete completer;
std::set<std::string> matches;
volatile std::sig_atomic_t was_interrupted = 0;

char* next_match(const char* /*start*/, int /*count*/) {
    return matches.empty() ? nullptr : strdup(matches.extract(matches.begin()).value().c_str());
}

char** complete_word(const char* start, int place, int /*end*/) {
    rl_attempted_completion_over = 1;  // File names mean nothing here.
    for (std::string& word : completer({rl_line_buffer, static_cast<std::size_t>(place)}, start)) {
        if (word.starts_with(start)) matches.insert(std::move(word));
    }
    return rl_completion_matches(start, next_match);
}

int abandon_line(int /*count*/, int /*key*/) {
    was_interrupted = 1;
    rl_done = 1;
    return 0;
}

/// The library resets the terminal and its keys for each line.
int set_keys() {
    // Ctrl-C is read as a key, because the library misses a signal that comes between two of its reads.
    rl_parse_and_bind("setty -d -intr intr=");
    // A Ctrl-D that was typed ahead comes from the terminal as a NUL, as Ctrl-Space does, and the library
    // would take that for "quote the next key".
    return rl_parse_and_bind("bind ^@ em-delete-or-list");
}

}  // namespace

Prompt::Prompt(Complete complete) {
    constexpr int most_lines = 1000;
    completer = std::move(complete);
    std::setlocale(LC_CTYPE, "");
    rl_readline_name = "sdebug";
    rl_attempted_completion_function = complete_word;
    rl_pre_input_hook = [](auto...) { return set_keys(); };  // Its parameters differ by release.
    using_history();
    rl_add_defun("abandon-line", abandon_line, CTRL('C'));
    rl_parse_and_bind("bind -a ^C abandon-line");  // For vi's command mode, if ~/.editrc asks for that.
    stifle_history(most_lines);
    if (const char* home = std::getenv("HOME")) {
        history_file_ = std::string(home) + "/.sdebug_history";
        read_history(history_file_.c_str());
    }
}

std::optional<std::string> Prompt::read(const std::string& text) const {
    // The prompt is out a moment before Ctrl-C becomes a key. Without SA_RESTART, the library's read returns.
    struct sigaction on_interrupt{};
    on_interrupt.sa_handler = [](int) { was_interrupted = 1; };
    struct sigaction before{};
    was_interrupted = 0;
    sigaction(SIGINT, &on_interrupt, &before);
    const std::unique_ptr<char, decltype(&std::free)> line(readline(text.c_str()), std::free);
    sigaction(SIGINT, &before, nullptr);

    if (!line) {
        print("\n");
        return was_interrupted != 0 ? std::optional("") : std::nullopt;
    }
    if (!trim(line.get()).empty()) {
        add_history(line.get());
        if (!history_file_.empty()) write_history(history_file_.c_str());
    }
    return line.get();
}

}  // namespace debugger_stop
