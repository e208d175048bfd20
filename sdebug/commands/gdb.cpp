// sdebug gdb: the user's own gdb, with one inferior for each chosen process.

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <list>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file_identity.hpp"
#include "debugger_stop/os/socket.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/gdb/debug_session.hpp"

namespace debugger_stop {
namespace {

using Link = DebugSession::Link;

constexpr std::size_t most_inferiors = 256;

bool is_the_same_here(const NodeFile& file) {
    // gdb takes its commands by the line, and reads quotes and backslashes in a file's name.
    const bool is_plain =
        printable(file.path) == file.path && file.path.find_first_of("\"\\") == std::string::npos;
    return is_plain && !file.identity.empty() && file_identity(file.path) == file.identity;
}

/// gdb opens the dynamic loader by the name in the program, where LibraryLocator cannot step in.
bool loaders_are_the_same_here(const std::vector<Link>& links) {
    return std::ranges::all_of(links, [](const Link& link) {
        return !link.debuggee.loader || is_the_same_here(*link.debuggee.loader);
    });
}

/// Sockets that only the user can reach, and that are gone as soon as gdb has connected.
class GdbSockets {
public:
    GdbSockets(DebugSession& session, bool prefer_local_files) {
        check(mkdtemp(folder_.data()) != nullptr ? 0 : -1, "cannot make a folder in /tmp");
        for (const Link& link : session.links()) {
            const Member member = link.debuggee.member;
            const auto socket = sockets_.insert(sockets_.end(), Socket{listen_locally(path_of(member))});
            socket->watch.emplace(session.loop(), socket->listener.get(), [=, this, &session] {
                Fd gdb = accept_from(socket->listener);
                Fd copy(check(dup(gdb.get()), "cannot accept gdb's connection"));
                session.connect(member, std::move(gdb), std::move(copy), prefer_local_files);
                sockets_.erase(socket);
                if (sockets_.empty()) remove_folder();
            });
        }
    }
    GdbSockets(const GdbSockets&) = delete;
    ~GdbSockets() { remove_folder(); }

    /// `info inferiors` shows this name.
    std::string path_of(Member member) const {
        return fmt::format("{}/rank-{}{}", folder_, member.rank,
                           member.worker ? fmt::format(".{}", *member.worker) : "");
    }

private:
    struct Socket {
        Fd listener;
        std::optional<Watch> watch;
    };

    void remove_folder() {
        std::error_code ignored;
        if (!folder_.empty()) std::filesystem::remove_all(std::exchange(folder_, {}), ignored);
    }

    std::string folder_ = "/tmp/sdebug-XXXXXX";  // Not $TMPDIR: a socket's path must be short.
    std::list<Socket> sockets_;
};

/// gdb's own language cannot name a thread by its id.
std::string switch_to(pid_t thread) {
    return fmt::format("python [t.switch() for t in gdb.selected_inferior().threads() if t.ptid[1] == {}]",
                       thread);
}

std::vector<std::string> opening_commands(const std::vector<Link>& links, const GdbSockets& sockets,
                                          bool prefer_local_files) {
    std::vector<std::string> commands{
        prefer_local_files ? "set sysroot" : "set sysroot target:", "set exec-file-mismatch off",
        "set remotetimeout 600", "set print thread-events off"};
    if (links.size() > 1) {
        // gdb runs several connections at once only in its internal non-stop mode. There the agent cannot
        // hide the SIGCONT that ends a rank's stop. And gdb would step over a breakpoint in a copy of the
        // instruction at _start, where it leaves a rank whenever another stops first.
        commands.insert(commands.end(), {"maint set target-non-stop on", "set schedule-multiple on",
                                         "set displaced-stepping off",
                                         "pipe handle SIGCONT nostop noprint pass | cat >/dev/null"});
    }
    for (std::size_t i = 0; i < links.size(); ++i) {
        const Debuggee& debuggee = links[i].debuggee;
        const std::string rank = to_string(debuggee.member);
        if (i > 0)
            commands.insert(commands.end(),
                            {"add-inferior -no-connection", fmt::format("inferior {}", i + 1)});
        // With `target remote`, gdb 13 fails an assertion on a process with threads in that mode.
        commands.insert(commands.end(), {"target extended-remote " + sockets.path_of(debuggee.member),
                                         is_the_same_here(debuggee.executable)
                                             ? fmt::format("file \"{}\"", debuggee.executable.path)
                                             : fmt::format("file target:/proc/{}/exe", debuggee.pid),
                                         fmt::format("attach {}", debuggee.pid)});
        // gdbserver 16 may have reported any thread.
        commands.insert(commands.end(), {switch_to(debuggee.pid), "thread name rank " + rank});
        if (debuggee.crash) {
            // gdb's own language cannot name a frame by its pc.
            commands.insert(
                commands.end(),
                {switch_to(debuggee.crash->thread),
                 fmt::format("python exec('f = gdb.newest_frame()\\nwhile f and f.pc() != {}: f = "
                             "f.older()\\nif f: f.select()')",
                             debuggee.crash->pc),
                 "frame"});
        }
    }
    if (links.size() > 1) commands.emplace_back("inferior 1");
    commands.emplace_back("set print thread-events on");
    return commands;
}

}  // namespace

ExitStatus run_gdb(const Invocation& invocation) {
    DebugSession session(invocation, Debug{}, most_inferiors);
    const std::vector<Link> links = session.links();
    const bool prefer_local_files = loaders_are_the_same_here(links);
    std::optional<GdbSockets> sockets(std::in_place, session, prefer_local_files);

    Child::Options options{
        .arguments = {"gdb", "-q"}, .descriptors = {0, 1, 2}, .signal_when_orphaned = SIGHUP};
    for (const std::string& command : opening_commands(links, *sockets, prefer_local_files)) {
        options.arguments.insert(options.arguments.end(), {"-ex", command});
    }
    options.arguments.insert(options.arguments.end(), invocation.gdb_arguments.begin(),
                             invocation.gdb_arguments.end());
    for (std::size_t i = 0; i < links.size(); ++i) {
        warn(fmt::format("inferior {} is rank {} of step {}: pid {} on {}", i + 1,
                         to_string(links[i].debuggee.member), session.step(), links[i].debuggee.pid,
                         links[i].node));
        if (const auto& crash = links[i].debuggee.crash) warn("it has failed: " + printable(crash->cause));
    }

    std::signal(SIGINT, SIG_IGN);  // The terminal sends it to gdb as well, for which it is meant.
    std::signal(SIGQUIT, SIG_IGN);
    Child gdb(options);
    std::optional<Watch> gdb_exit;
    gdb_exit.emplace(session.loop(), gdb.process().pidfd(), [&] {
        session.disconnect_all();
        gdb_exit.reset();
    });
    const ExitStatus status = session.run();
    sockets.reset();  // If the agents went first, gdb would wait for a connection that nobody accepts.
    return gdb.wait().shell_status() == 0 ? status : ExitStatus::failed;
}

}  // namespace debugger_stop
