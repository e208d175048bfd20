// Serves a Debug request: one gdbserver for each process, all through the step's input and output.

#include <algorithm>
#include <map>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/file_identity.hpp"
#include "debugger_stop/wire/lines.hpp"
#include "sdebug/agent/gdb/breakpoint_cleaner.hpp"
#include "sdebug/agent/gdb/gdbserver_proxy.hpp"
#include "sdebug/agent/tasks.hpp"

namespace debugger_stop {
namespace {

NodeFile identify(pid_t pid, const std::string& path) {
    return {path, file_identity(path_through(pid, path))};
}

Debuggee describe(const SelectedProcess& selected) {
    const pid_t pid = selected.process.pid();
    Debuggee debuggee{selected.member,
                      pid,
                      {selected.process.executable(), file_identity(fmt::format("/proc/{}/exe", pid))}};
    const std::string maps = read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
    for (const std::string_view line : split(maps, "\n")) {
        if (line.find("/ld-") != std::string_view::npos)
            debuggee.loader = identify(pid, std::string(line.substr(line.find('/'))));
    }
    debuggee.crash = selected.crash;
    return debuggee;
}

class DebugServer {
public:
    DebugServer(NodeStep& step, const Debug& debug) {
        DebugOffer offer;
        for (const SelectedProcess& selected : step.processes()) {
            try {
                start_gdbserver(step, selected, debug);
                offer.debuggees.push_back(describe(selected));
            } catch (const std::exception& error) {
                step.add_gap(selected.member.rank, error.what());
            }
        }
        tell_sdebug(step.answer(offer));
    }

    void run() {
        if (proxies_.empty()) return;
        const Stream input(
            loop_, Fd(STDIN_FILENO),
            [this, us = node_name()](std::string_view bytes) {
                lines_.feed(bytes, [&](const std::string& node, std::string_view message) {
                    if (node == us) handle(decode<FrontMessage>(message));
                });
            },
            [this] {
                for (auto& [member, proxy] : proxies_) proxy.end();
            });
        loop_.run();
    }

private:
    void start_gdbserver(const NodeStep& step, const SelectedProcess& selected, const Debug& debug) {
        step.take_from_helper(selected.process);
        if (const std::string obstacle = selected.process.why_untraceable(); !obstacle.empty())
            throw Error("{}", obstacle);
        const Member member = selected.member;
        proxies_.try_emplace(member, loop_, selected.process, debug.attach_at_once,
                             selected.crash.has_value(),
                             GdbserverProxy::Events{
                                 .to_gdb =
                                     [member](std::string bytes) {
                                         tell_sdebug(DebugData{member, std::move(bytes)});
                                     },
                                 .on_attached =
                                     [&step, member, has_crashed = selected.crash.has_value()] {
                                         // A crashed rank stays as it is unless gdb resumes it, so that it
                                         // can be looked at again.
                                         if (!has_crashed)
                                             step.tell_helper(RanksContinued{RankSet::only(member.rank)});
                                         tell_sdebug(DebugAttached{member});
                                     },
                                 .on_trap =
                                     [this, &step, member](const PlantedTrap& trap) {
                                         cleaner_.note(trap);
                                         step.tell_helper(trap);
                                         tell_sdebug(DebugTrap{member, trap});
                                     },
                                 .on_ended =
                                     [this, member](const std::string& problem) {
                                         tell_sdebug(DebugEnded{member, problem});
                                         if (++ended_ == proxies_.size()) loop_.stop();
                                     },
                             });
    }

    void handle(const FrontMessage& message) {
        const auto found = proxies_.find(std::visit([](const auto& any) { return any.member; }, message));
        if (found == proxies_.end()) return;  // It is for another component's agent on this node.
        GdbserverProxy& proxy = found->second;
        std::visit(Overloaded{
                       [&](const DebugData& data) { proxy.from_gdb(data.bytes); },
                       [&](const DebugEnded&) { proxy.end(); },
                       [&](Files files) {
                           for (NodeFile& file : files.files)
                               file = identify(proxy.process().pid(), file.path);
                           tell_sdebug(files);
                       },
                   },
                   message);
    }

    BreakpointCleaner cleaner_;
    EventLoop loop_;
    LineReader lines_;
    std::map<Member, GdbserverProxy> proxies_;
    std::size_t ended_ = 0;
};

}  // namespace

void serve_debugger(NodeStep& step, const Debug& debug) { DebugServer(step, debug).run(); }

void remove_traps(const RemoveTraps& task) {
    PlantedTraps ledger;
    for (const auto& [node, trap] : task.traps) {
        if (node == node_name()) ledger.add(trap);
    }
    ledger.remove_all();
}

}  // namespace debugger_stop
