#include "sdebug/gdb/startup.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file_identity.hpp"

namespace debugger_stop {
namespace {

using Commands = std::vector<std::string>;

/// gdb's language has no command that raises an error, so this asks for an inferior that cannot exist.
constexpr std::string_view rank_command = R"(define rank
  if $argc == 0
    printf "rank %d\n", $_rank
  else
    eval "set variable $_sdebug_inferior = $_sdebug_rank_%u", $arg0
    if $_isvoid($_sdebug_inferior)
      printf "Rank %d is not in this session; choose ranks with sdebug gdb --ranks.\n", $arg0
      inferior 0
    end
    inferior $_sdebug_inferior
  end
end
document rank
Select the inferior that is a rank of the job, or show the selected rank.
Usage: rank [N]
$_rank is the rank of the selected thread, as in "break solve if $_rank == 17".
end
)";

std::string definitions(const std::vector<Debuggee>& debuggees) {
    std::string text(rank_command);
    // A rank's own process comes before those beneath it, and is to win.
    for (std::size_t i = debuggees.size(); i > 0; --i)
        text += fmt::format("set variable $_sdebug_rank_{} = {}\n", debuggees[i - 1].member.rank, i);
    return text;
}

/// Changes boolean settings for a while. Unlike gdb's `with`, it spans commands that may fail one by one.
class TemporarySettings {
public:
    explicit TemporarySettings(Commands& commands) : commands_(commands) {}

    void set(std::string_view name, std::string_view value) {
        const std::string saved = fmt::format("$_sdebug_saved_{}", count_++);
        commands_.insert(commands_.end(),
                         {fmt::format("set variable {} = $_gdb_setting(\"{}\")", saved, name),
                          fmt::format("set {} {}", name, value)});
        restorations_.push_back(fmt::format("eval \"set {} %d\", {}", name, saved));
    }

    void restore_last() {
        commands_.push_back(restorations_.back());
        restorations_.pop_back();
    }

    void restore_all() {
        while (!restorations_.empty()) restore_last();
    }

private:
    Commands& commands_;
    Commands restorations_;
    unsigned count_ = 0;
};

/// gdb's own language cannot name a thread by its id.
std::string switch_to(pid_t thread) {
    return fmt::format("python [t.switch() for t in gdb.selected_inferior().threads() if t.ptid[1] == {}]",
                       thread);
}

std::string attach_script(const Debuggee& debuggee, std::size_t inferior, const std::string& socket) {
    // With `target remote`, gdb 13 fails an assertion on a process with threads in non-stop mode.
    std::string text = fmt::format("inferior {}\ntarget extended-remote {}\n", inferior, socket);
    if (!is_the_same_here(debuggee.executable))
        text += fmt::format("file target:/proc/{}/exe\n", debuggee.pid);
    return text + fmt::format("attach {}\n", debuggee.pid);
}

/// Selects the first crash, or else the first process.
void select_first_frame(Commands& commands, const std::vector<Debuggee>& debuggees) {
    auto first = std::ranges::find_if(debuggees, [](const Debuggee& one) { return one.crash.has_value(); });
    if (first == debuggees.end()) first = debuggees.begin();
    commands.push_back(fmt::format("inferior {}", first - debuggees.begin() + 1));
    const auto& crash = first->crash;
    commands.push_back(switch_to(crash ? crash->thread : first->pid));
    if (!crash) return;
    commands.push_back(select_frame_at(crash->pc));
    if (crash->signal != 0) {
        commands.push_back(fmt::format(R"(echo Rank {} received signal {}, {}.\n)", to_string(first->member),
                                       signal_name(crash->signal), strsignal(crash->signal)));
    }
}

}  // namespace

GdbStartup plan_gdb_startup(const std::vector<Debuggee>& debuggees, const std::string& folder,
                            bool prefer_local_files) {
    GdbStartup startup;
    Commands& commands = startup.commands;
    // In a script, gdb does not announce each file that it reads, but still warns and reports errors.
    const auto source = [&](const std::string& path, std::string text) {
        startup.scripts[path] = std::move(text);
        commands.push_back("source " + path);
    };
    commands = {prefer_local_files ? "set sysroot" : "set sysroot target:", "set exec-file-mismatch off",
                "set remotetimeout 600"};
    TemporarySettings settings(commands);
    settings.set("suppress-cli-notifications", "on");
    settings.set("print thread-events", "off");
    settings.set("confirm", "off");
    source(folder + "/commands.gdb", definitions(debuggees));
    settings.restore_last();
    // For each library of a new inferior, gdb reads the code of every other inferior's longjmp again.
    settings.set("trust-readonly-sections", "on");

    const bool are_several = debuggees.size() > 1;
    if (are_several) {
        // gdb runs several connections at once only in its internal non-stop mode. There the agent cannot
        // hide the SIGCONT that ends a rank's stop. And gdb would step over a breakpoint in a copy of the
        // instruction at _start, where a rank would be left if gdb or gdbserver died.
        commands.insert(
            commands.end(),
            {"maint set target-non-stop on", "set schedule-multiple on", "set displaced-stepping off",
             "pipe handle SIGCONT nostop noprint pass | cat >/dev/null",
             fmt::format("pipe add-inferior -no-connection -copies {} | cat >/dev/null", debuggees.size())});
        // In all-stop mode, each `attach` would ask all earlier connections for their threads several times,
        // and would insert and remove all their breakpoints.
        settings.set("non-stop", "on");
        settings.set("breakpoint always-inserted", "on");
    }
    // The programs come first, because gdb's work for each grows with the libraries that it has loaded.
    for (std::size_t i = 0; i < debuggees.size(); ++i) {
        if (!is_the_same_here(debuggees[i].executable)) continue;
        source(socket_path(folder, debuggees[i].member) + "-file.gdb",
               fmt::format("inferior {}\nfile \"{}\"\n", i + 1, debuggees[i].executable.path));
    }
    const auto attach = [&](std::size_t i) {
        const std::string socket = socket_path(folder, debuggees[i].member);
        source(socket + ".gdb", attach_script(debuggees[i], i + 1, socket));
        // gdbserver may have reported any thread.
        commands.insert(commands.end(),
                        {switch_to(debuggees[i].pid), "thread name rank " + to_string(debuggees[i].member)});
    };
    if (are_several) {
        for (std::size_t i = 1; i + 1 < debuggees.size(); ++i) attach(i);
        // An `attach` in all-stop mode stops the other threads of all. There are two, in case one fails.
        settings.restore_last();
        commands.insert(commands.end(), {"inferior 1", "set non-stop off"});
        attach(0);
        attach(debuggees.size() - 1);

        // gdb changes its mode only while the selected inferior has no process. One was added for that.
        const std::size_t spare = debuggees.size() + 1;
        commands.push_back(fmt::format("inferior {}", spare));
        settings.restore_last();
        commands.insert(commands.end(), {"inferior 1", fmt::format("remove-inferiors {}", spare)});
    } else {
        attach(0);
    }
    select_first_frame(commands, debuggees);
    settings.restore_all();
    commands.emplace_back("frame");
    return startup;
}

/// gdb's own language cannot name a frame by its pc.
std::string select_frame_at(std::uint64_t pc) {
    return fmt::format(
        "python exec('f = gdb.newest_frame()\\nwhile f and f.pc() != {}: f = f.older()\\nif f: f.select()')",
        pc);
}

std::string socket_path(const std::string& folder, Member member) {
    return fmt::format("{}/rank-{}{}", folder, member.rank,
                       member.worker ? fmt::format(".{}", *member.worker) : "");
}

bool is_the_same_here(const NodeFile& file) {
    // gdb takes its commands by the line, and reads quotes and backslashes in a file's name.
    const bool is_plain =
        printable(file.path) == file.path && file.path.find_first_of("\"\\") == std::string::npos;
    return is_plain && !file.identity.empty() && file_identity(file.path) == file.identity;
}

}  // namespace debugger_stop
