// sdebug gdb: the user's own gdb, with one inferior for each chosen process.

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <list>
#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/atomic_file.hpp"
#include "debugger_stop/os/socket.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/gdb/debug_session.hpp"
#include "sdebug/gdb/startup.hpp"
#include "sdebug/saved/gdb_on_core.hpp"

namespace debugger_stop {
namespace {

using Link = DebugSession::Link;

constexpr std::size_t most_inferiors = 256;

/// gdb opens the dynamic loader by the name in the program, where LibraryLocator cannot step in.
bool loaders_are_the_same_here(const std::vector<Link>& links) {
    return std::ranges::all_of(links, [](const Link& link) {
        return !link.debuggee.loader || is_the_same_here(*link.debuggee.loader);
    });
}

/// A folder of sockets that only the user can reach. It is gone as soon as gdb has connected to all.
class GdbSockets {
public:
    GdbSockets(DebugSession& session, bool prefer_local_files) {
        check(mkdtemp(folder_.data()) != nullptr ? 0 : -1, "cannot make a folder in /tmp");
        for (const Link& link : session.links()) {
            const Member member = link.debuggee.member;
            const auto socket =
                sockets_.insert(sockets_.end(), Socket{listen_locally(socket_path(folder_, member))});
            socket->watch.emplace(session.loop(), socket->listener.get(), [=, this, &session] {
                Fd gdb = accept_from(socket->listener);
                Fd copy(check(dup(gdb.get()), "cannot accept gdb's connection"));
                session.connect_own_gdb(member, std::move(gdb), std::move(copy), prefer_local_files);
                sockets_.erase(socket);
                if (sockets_.empty()) remove_folder();
            });
        }
    }
    GdbSockets(const GdbSockets&) = delete;
    ~GdbSockets() { remove_folder(); }

    const std::string& folder() const { return folder_; }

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

/// One line, and one for each kind of crash.
void introduce(const std::vector<Link>& links, const std::string& step) {
    const auto is_worker = [](const Link& link) { return link.debuggee.member.worker.has_value(); };
    if (links.size() == 1 || std::ranges::any_of(links, is_worker)) {
        for (std::size_t i = 0; i < links.size(); ++i) {
            const Debuggee& debuggee = links[i].debuggee;
            warn(fmt::format("inferior {} is rank {} of step {}: pid {} on {}", i + 1,
                             to_string(debuggee.member), step, debuggee.pid, links[i].node));
            if (debuggee.crash) warn("it has failed: " + printable(debuggee.crash->cause));
        }
        return;
    }
    RankSet ranks;
    std::set<std::string> nodes;
    std::map<std::string, RankSet> crashes;
    for (const auto& [debuggee, node] : links) {
        ranks.insert(debuggee.member.rank);
        nodes.insert(node);
        if (debuggee.crash) crashes[debuggee.crash->cause].insert(debuggee.member.rank);
    }
    warn(fmt::format("inferiors 1-{} are {} of step {} on {}; `rank N` selects one", links.size(),
                     ranks.described(), step, slurm::fold_hosts({nodes.begin(), nodes.end()})));
    for (const auto& [cause, crashed] : crashes)
        warn(fmt::format("{} failed: {}", crashed.described(), printable(cause)));
}

}  // namespace

ExitStatus run_gdb(const Invocation& invocation) {
    if (invocation.from) become_gdb_on_core(invocation);
    DebugSession session(invocation, Debug{}, most_inferiors);
    const std::vector<Link> links = session.links();
    const bool prefer_local_files = loaders_are_the_same_here(links);
    std::optional<GdbSockets> sockets(std::in_place, session, prefer_local_files);

    Child::Options options{
        .arguments = {"gdb", "-q"}, .descriptors = {0, 1, 2}, .signal_when_orphaned = SIGHUP};
    const auto debuggees = links | std::views::transform(&Link::debuggee) | std::ranges::to<std::vector>();
    const GdbStartup startup = plan_gdb_startup(debuggees, sockets->folder(), prefer_local_files);
    for (const auto& [path, text] : startup.scripts) {
        AtomicFile script(path, "cannot write gdb's commands");
        script.write(text);
        script.commit();
    }
    for (const std::string& command : startup.commands)
        options.arguments.insert(options.arguments.end(), {"-ex", command});
    options.arguments.insert(options.arguments.end(), invocation.gdb_arguments.begin(),
                             invocation.gdb_arguments.end());
    introduce(links, session.step());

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
