#include "sdebug/agent/gdb/debug_server.hpp"

#include <fmt/format.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file_identity.hpp"
#include "sdebug/agent/sdebug_link.hpp"

namespace debugger_stop {
namespace {

NodeFile identify(pid_t pid, const std::string& path) {
    return {path, file_identity(followed_path_through(living_thread_of(pid), path))};
}

Debuggee describe(const SelectedProcess& selected) {
    // gdbserver refuses a main thread that has exited, but takes any other for the process.
    const pid_t pid = living_thread_of(selected.process.pid());
    Debuggee debuggee{selected.member,
                      pid,
                      {selected.process.executable(), file_identity(fmt::format("/proc/{}/exe", pid))}};
    const LiveProcess image(pid);
    for (const Mapping& mapping : image.mappings()) {
        if (mapping.is_code && file_name(mapping.path).starts_with("ld-"))
            debuggee.loader = identify(pid, std::string(mapping.path));
    }
    debuggee.crash = selected.crash;
    return debuggee;
}

}  // namespace

DebugServer::DebugServer(EventLoop& loop, const Request& request, Callback on_idle)
    : helper_(HelperLink::serving(request)), step_(helper_, request), on_idle_(std::move(on_idle)) {
    DebugOffer offer;
    for (const SelectedProcess& selected : step_.processes()) {
        try {
            start_gdbserver(loop, selected, std::get<Debug>(request.question));
            offer.debuggees.push_back(describe(selected));
        } catch (const std::exception& error) {
            step_.add_gap(selected.member.rank, error.what());
        }
    }
    answer_ = step_.answer(std::move(offer));
}

void DebugServer::start_gdbserver(EventLoop& loop, const SelectedProcess& selected, const Debug& debug) {
    step_.take_from_helper(selected.process);
    if (const std::string obstacle = lasting_obstacle_to_tracing(selected.process); !obstacle.empty())
        throw Error("{}", obstacle);

    const Member member = selected.member;
    const bool has_crashed = selected.crash.has_value();
    GdbserverProxy::Events events;
    events.to_gdb = [member](std::string bytes) { tell_sdebug(DebugData{member, std::move(bytes)}); };
    events.on_attached = [=, this] {
        // A crashed rank stays as it is unless gdb resumes it, so that it can be looked at again.
        if (!has_crashed)
            step_.tell_helper(
                RanksContinued{RankSet::only(member.rank), ContinueScope::requested_stops, step_.launch()});
        tell_sdebug(DebugAttached{member});
    };
    events.on_trap = [this, member](const TrapList& trap) {
        cleaner_.note(trap);
        step_.tell_helper(trap);
        tell_sdebug(DebugTrap{member, trap});
    };
    events.on_ended = [this, member](const std::string& problem) {
        tell_sdebug(DebugEnded{member, problem});
        if (++ended_ == proxies_.size()) on_idle_();
    };
    proxies_.try_emplace(member, loop, selected.process, debug.attach_at_once, has_crashed,
                         std::move(events));
}

void DebugServer::handle(const DebugData& data) {
    if (const auto proxy = proxies_.find(data.member); proxy != proxies_.end())
        proxy->second.from_gdb(data.bytes);
}

void DebugServer::handle(const DebugEnded& ended) {
    if (const auto proxy = proxies_.find(ended.member); proxy != proxies_.end()) proxy->second.end();
}

void DebugServer::handle(Files files) const {
    const auto proxy = proxies_.find(files.member);
    if (proxy == proxies_.end()) return;
    for (NodeFile& file : files.files) file = identify(proxy->second.process().pid(), file.path);
    tell_sdebug(files);
}

void DebugServer::end_all() {
    for (auto& [member, proxy] : proxies_) proxy.end();
}

}  // namespace debugger_stop
