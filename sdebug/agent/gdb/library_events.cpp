#include "sdebug/agent/gdb/library_events.hpp"

#include <utility>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {

void LibraryEvents::from_gdb(Packet packet) {
    if (packet.kind != Packet::Kind::message) return effects_.to_server(packet);
    if (stage_ != Stage::idle) return held_.push_back(std::move(packet));
    follow_request(packet);
    ++open_requests_;
    effects_.to_server(packet);
}

void LibraryEvents::follow_request(const Packet& packet) {
    is_in_dialogue_ = packet.is("qSymbol:");
    if (packet.is("QStartNoAckMode")) uses_acks_ = false;
    if (packet.is("Hgp")) has_selected_debuggee_ = selects_process(packet, debuggee_);
    if (constexpr std::string_view start = "vCont;"; packet.is(start))
        follow_resumption(std::string_view(packet.body).substr(start.size()));
    if (has_selected_debuggee_ && (packet.is("Z0,") || packet.is("z0,"))) {
        const std::string location = packet.body.substr(3, packet.body.find(';') - 3);
        breakpoints_.erase(location);
        if (packet.is("Z") && !packet.body.contains(';')) breakpoints_.insert(location);
    }
}

/// Each action is a letter with its arguments, and perhaps ":THREAD".
void LibraryEvents::follow_resumption(std::string_view actions) {
    threads_to_stop_.erase("");
    for (const std::string_view action : split(actions, ";")) {
        if (action.starts_with('c') || action.starts_with('C')) continue;
        const bool names_one = action.contains(':') && !action.ends_with("-1");
        threads_to_stop_.emplace(names_one ? action.substr(action.find(':') + 1) : "");
    }
}

void LibraryEvents::from_server(const Packet& packet) {
    const bool is_ours = stage_ != Stage::idle && stage_ != Stage::awaiting_gdbs_replies;
    const std::optional<std::string> stop = stop_in(packet);
    if (packet.kind == Packet::Kind::message) {
        const bool is_console_output = packet.is("O") && !packet.is("OK");
        if (open_requests_ > 0 && !is_console_output) --open_requests_;
    }
    if (is_ours) {
        if (stop) stop_ = stop;
    } else if (packet.kind != Packet::Kind::notification || !stop || !take_hit(*stop)) {
        pass_to_gdb(packet);
    }
    advance();
}

bool LibraryEvents::take_hit(std::string_view stop) {
    const std::string_view thread = stop_field(stop, "thread").value_or("");
    if (stage_ != Stage::idle || uses_acks_ || !has_selected_debuggee_ || !stop.starts_with("T05swbreak:") ||
        !thread.starts_with(fmt::format("p{:x}.", debuggee_)) || threads_to_stop_.contains(thread) ||
        threads_to_stop_.contains("") || (is_in_dialogue_ && open_requests_ > 0)) {
        return false;
    }
    // The pc is the last of the registers that gdbserver sends along.
    const std::optional<Loader> loader = effects_.read_loader();
    if (!loader || !stop.contains(fmt::format(":{};thread:", hexadecimal(bytes_of(loader->breakpoint)))))
        return false;
    const std::string address = fmt::format("{:x},", loader->breakpoint);
    const auto location = breakpoints_.lower_bound(address);
    if (location == breakpoints_.end() || !location->starts_with(address)) return false;

    thread_ = thread;
    location_ = *location;
    is_consistent_ = loader->is_consistent;
    stage_ = Stage::awaiting_gdbs_replies;
    return true;
}

/// Any other reason for a SIGTRAP would be named before the first register's number.
bool LibraryEvents::is_end_of_step(std::string_view stop) const {
    return stop.starts_with("T05") && stop_field(stop, "thread") == thread_ &&
           parse_number<unsigned>(stop.substr(3, stop.find(':') - 3), 16);
}

void LibraryEvents::advance() {
    if (open_requests_ > 0) return;
    switch (stage_) {
        case Stage::idle: return;
        case Stage::awaiting_gdbs_replies: return enter(Stage::acknowledging_hit, {"vStopped"});
        case Stage::acknowledging_hit:
            // If another thread has stopped too, ours is sent into the breakpoint again, and reported after
            // it.
            if (stop_) return enter(Stage::resuming, {"vCont;c:" + std::exchange(thread_, {})});
            return enter(Stage::stepping, {"z0," + location_, "vCont;s:" + thread_});
        case Stage::stepping:
            if (stop_) enter(Stage::inserting, {"Z0," + location_});
            return;
        case Stage::inserting:
            if (is_consistent_ || !is_end_of_step(stop_.value_or(""))) return finish();
            stop_.reset();
            return enter(Stage::acknowledging_step, {"vStopped"});
        case Stage::acknowledging_step:
            return enter(Stage::resuming, {"vCont;c:" + std::exchange(thread_, {})});
        case Stage::resuming: return finish();
    }
}

void LibraryEvents::enter(Stage stage, const std::vector<std::string>& requests) {
    stage_ = stage;
    open_requests_ = requests.size();
    for (const std::string& request : requests) effects_.to_server({.body = request});
}

void LibraryEvents::finish() {
    stage_ = Stage::idle;
    const std::optional<std::string> stop = std::exchange(stop_, {});
    if (stop && take_hit(*stop)) return advance();
    if (stop) pass_to_gdb({Packet::Kind::notification, "Stop:" + *stop});
    for (Packet& packet : std::exchange(held_, {})) from_gdb(std::move(packet));
}

void LibraryEvents::pass_to_gdb(Packet packet) {
    if (const std::optional<std::string> stop = stop_in(packet)) {
        const std::string thread(stop_field(*stop, "thread").value_or(""));
        if (is_end_of_step(*stop)) packet.body += fmt::format("library:{};", effects_.constant_ranges());
        if (thread == thread_) thread_.clear();
        if (!thread.empty()) threads_to_stop_.erase(thread);
        if (stop_field(*stop, "exec")) breakpoints_.clear();
    }
    effects_.to_gdb(packet);
}

}  // namespace debugger_stop
