#include "sdebug/agent/gdb/packet_filter.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

// The protocol has signal numbers of its own.
constexpr std::string_view no_signal = "00";
constexpr std::string_view sigint = "02";
constexpr std::string_view sigstop = "11";
constexpr std::string_view sigcont = "13";

bool resumes(const Packet& packet) {
    constexpr std::array starts{"vCont;c", "vCont;C", "vCont;s", "vCont;S", "vCont;r", "c", "C", "s", "S"};
    return std::ranges::any_of(starts, [&](const char* start) { return packet.is(start); });
}

/// gdbserver passes the signals in this list on when it detaches. A SIGSTOP is always one of ours, and a
/// function that gdb calls returns by way of a SIGSEGV. A real fault comes again by itself.
void withhold_signals(Packet& program_signals) {
    for (const std::string_view signal : {";11;", ";b;"}) {
        if (const std::size_t at = program_signals.body.find(signal); at != std::string::npos)
            program_signals.body.erase(at, signal.size() - 1);
    }
}

}  // namespace

PacketFilter::PacketFilter(Debuggee debuggee, Effects effects)
    : debuggee_(debuggee),
      effects_(std::move(effects)),
      earlier_stop_(debuggee.is_stopped ? EarlierStop::in_force : EarlierStop::none) {}

void PacketFilter::from_gdb(Packet packet) {
    if (stage_ != Stage::serving || intercept(packet)) return;
    redirect_files(packet);
    follow_modes(packet);
    follow_breakpoints(packet);
    if (packet.is("QProgramSignals:")) withhold_signals(packet);

    // The SIGCONT comes only now: in non-stop mode, the earlier stop keeps the threads still until gdb has
    // attached to all.
    if (earlier_stop_ == EarlierStop::in_force &&
        (resumes(packet) || (packet.is("D") && !debuggee_.keeps_stop)))
        earlier_stop_ = effects_.signal_debuggee(SIGCONT) ? EarlierStop::being_undone : EarlierStop::none;
    if (resumes(packet)) {
        has_been_resumed_ = true;
        if (!is_non_stop_) resumption_ = packet;
    }
    effects_.to_server(packet.to_wire());
}

bool PacketFilter::intercept(const Packet& packet) {
    const auto reply = [this](const char* body) { effects_.to_gdb(ack() + Packet{.body = body}.to_wire()); };
    if (packet.kind == Packet::Kind::interrupt) {
        interrupt();
    } else if (packet.is("vCtrlC")) {
        interrupt();
        reply("OK");
    } else if (packet.is("vKill") || packet.is("k")) {
        reply(debuggee_.kill_means_detach ? "OK" : "E01");
        if (debuggee_.kill_means_detach) end();
    } else {
        return false;
    }
    return true;
}

void PacketFilter::redirect_files(Packet& packet) {
    if (packet.is("vFile:setfs:"))
        uses_debuggees_files_ = std::exchange(packet.body, "vFile:setfs:0") != "vFile:setfs:0";
    if (!uses_debuggees_files_ || !(packet.is("vFile:open:") || packet.is("vFile:stat:"))) return;
    const std::size_t start = packet.body.rfind(':') + 1;
    const std::string digits = packet.body.substr(start, packet.body.find(',') - start);
    const std::string path = from_hexadecimal(digits).value_or("");
    // gdb knows the pids of our namespace.
    if (path.starts_with('/') && !path.starts_with("/proc/"))
        packet.body.replace(start, digits.size(), hexadecimal(effects_.path_for_server(path)));
}

void PacketFilter::follow_modes(const Packet& packet) {
    if (packet.is("qSymbol:")) symbol_lookup_ = SymbolLookup::awaits_server;
    if (packet.is("QStartNoAckMode")) uses_acks_ = false;
    if (packet.is("QNonStop:")) is_non_stop_ = packet.is("QNonStop:1");
    // After a fork, gdb turns to the child to take out its copies of the breakpoints.
    if (packet.is("Hgp")) has_selected_debuggee_ = selects_process(packet, debuggee_.pid);
}

void PacketFilter::follow_breakpoints(const Packet& packet) {
    if (!has_selected_debuggee_) return;
    if (packet.is("Z") && breakpoints_.insert("z" + packet.body.substr(1, packet.body.find(';') - 1)).second)
        effects_.note_breakpoint(packet);
    if (packet.is("z")) breakpoints_.erase(packet.body);
}

void PacketFilter::from_server(Packet packet) {
    if (constexpr std::string_view question = "qSymbol:"; packet.is(question)) {
        symbol_lookup_ = SymbolLookup::awaits_gdb;
        symbol_asked_for_ = packet.body.substr(question.size());
    } else if (packet.is("OK") && symbol_lookup_ == SymbolLookup::awaits_server) {
        symbol_lookup_ = SymbolLookup::none;
    }
    if (edit_stop_reply(packet) && stage_ == Stage::serving) effects_.to_gdb(packet.to_wire());
    close_if_ready();
}

bool PacketFilter::edit_stop_reply(Packet& packet) {
    const std::size_t start =
        packet.kind == Packet::Kind::notification ? std::string_view("Stop:").size() : 0;
    const std::string_view reply = std::string_view(packet.body).substr(std::min(start, packet.body.size()));
    // While the process runs in all-stop mode, gdbserver sends nothing else but console output.
    const auto resumption = packet.kind == Packet::Kind::message && !packet.is("O")
                                ? std::exchange(resumption_, {})
                                : std::nullopt;
    if (!reply.starts_with('T') || !reply.contains("thread:")) return true;

    // An exec has replaced the memory that held them.
    if (reply.contains(";exec:") || reply.substr(3).starts_with("exec:")) breakpoints_.clear();
    const std::string_view signal = reply.substr(1, 2);
    const bool is_of_earlier_stop = earlier_stop_ == EarlierStop::being_undone &&
                                    (signal == sigcont || (signal == sigstop && !is_interrupting_));
    if (signal == sigcont && earlier_stop_ == EarlierStop::being_undone) earlier_stop_ = EarlierStop::none;
    if (is_of_earlier_stop && resumption && stage_ == Stage::serving) {
        // It was pending all along, so the process has not moved yet.
        resumption_ = resumption;
        effects_.to_server(ack() + resumption->to_wire());
        return false;
    }
    if (signal == sigstop && !has_been_resumed_) {
        packet.body.replace(start + 1, 2, no_signal);
    } else if (signal == sigstop && std::exchange(is_interrupting_, false)) {
        packet.body.replace(start + 1, 2, sigint);
    }
    return true;
}

void PacketFilter::interrupt() { is_interrupting_ = effects_.signal_debuggee(SIGSTOP); }

void PacketFilter::end() {
    if (stage_ != Stage::serving) return;
    stage_ = Stage::ending;
    if (resumption_) interrupt();
    close_if_ready();
}

void PacketFilter::close_if_ready() {
    if (stage_ != Stage::ending || resumption_) return;
    const auto send = [this](const std::string& body) {
        effects_.to_server(ack() + Packet{.body = body}.to_wire() + ack());
    };
    if (symbol_lookup_ == SymbolLookup::awaits_gdb) {
        send("qSymbol::" + symbol_asked_for_);  // It is not known.
        symbol_lookup_ = SymbolLookup::awaits_server;
    }
    if (symbol_lookup_ != SymbolLookup::none) return;

    for (const std::string& removal : std::exchange(breakpoints_, {})) send(removal);
    stage_ = Stage::closed;
    effects_.close_server_input();
}

bool PacketFilter::needs_sigcont(bool is_stopped_now) const {
    if (debuggee_.keeps_stop && !has_been_resumed_) return false;
    return earlier_stop_ == EarlierStop::in_force || is_interrupting_ || is_stopped_now;
}

}  // namespace debugger_stop
