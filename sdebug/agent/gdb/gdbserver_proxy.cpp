#include "sdebug/agent/gdb/gdbserver_proxy.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "sdebug/agent/sdebug_link.hpp"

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

}  // namespace

GdbserverProxy::GdbserverProxy(EventLoop& loop, const Process& process, bool attach_at_once, bool keeps_stop,
                               Events events)
    : process_(process),
      attach_at_once_(attach_at_once),
      keeps_stop_(keeps_stop),
      events_(std::move(events)),
      timeout_(loop),
      was_stopped_(process.state() == ProcessState::stopped) {
    Pipe input;
    Pipe output;
    Pipe errors;
    Child::Options options{
        .arguments = {"gdbserver", "--once", "--multi", "-"},
        .descriptors = {input.read_end.get(), output.write_end.get(), errors.write_end.get()},
        .ignored_signals = signals_for_the_job};
    if (attach_at_once)
        options.arguments = {"gdbserver", "--once", "--attach", "-", std::to_string(process.pid())};
    try {
        server_.emplace(options);
    } catch (const std::exception& error) {
        throw Error("{}; install gdbserver on the compute nodes", error.what());
    }
    input_.emplace(loop, std::move(input.write_end));
    errors_.emplace(
        loop, std::move(errors.read_end), [this](std::string_view bytes) { complaints_ = bytes; }, [] {});
    output_.emplace(
        loop, std::move(output.read_end),
        [this](std::string_view bytes) {
            server_packets_.feed(bytes);
            while (auto packet = server_packets_.next()) from_server(std::move(*packet));
        },
        [this] { finish(); });
}

void GdbserverProxy::from_gdb(std::string_view bytes) {
    gdb_packets_.feed(bytes);
    while (auto packet = is_ending_ ? std::nullopt : gdb_packets_.next()) from_gdb(std::move(*packet));
}

void GdbserverProxy::from_gdb(Packet packet) {
    if (packet.kind == Packet::Kind::interrupt) return interrupt();
    if (packet.is("vCtrlC")) {
        interrupt();
        return reply("OK");
    }
    if (packet.is("vKill") || packet.is("k")) {
        reply(attach_at_once_ ? "OK" : "E01");
        if (attach_at_once_) end();
        return;
    }

    if (packet.is("qSymbol:")) {
        is_looking_up_symbols_ = true;
        symbol_asked_for_.reset();
    }
    if (packet.is("QStartNoAckMode")) uses_acks_ = false;
    if (packet.is("QNonStop:")) is_non_stop_ = packet.is("QNonStop:1");
    // gdbserver passes these signals on when it detaches. A SIGSTOP is always one of ours, and a function
    // that gdb calls returns by way of a SIGSEGV. A real fault comes again by itself.
    for (const std::string_view signal : {";11;", ";b;"}) {
        const std::size_t at = packet.is("QProgramSignals:") ? packet.body.find(signal) : std::string::npos;
        if (at != std::string::npos) packet.body.erase(at, signal.size() - 1);
    }
    // After a fork, gdb turns to the child to take out its copies of the breakpoints.
    if (packet.is("Hgp"))
        is_about_us_ = packet.is("Hgp0.") || packet.is(fmt::format("Hgp{:x}.", process_.pid()));
    if (packet.is("Z") && is_about_us_ &&
        breakpoints_.insert("z" + packet.body.substr(1, packet.body.find(';') - 1)).second)
        note_trap(packet);
    if (packet.is("z") && is_about_us_) breakpoints_.erase(packet.body);
    // No sooner: in non-stop mode, only the old stop holds the threads until gdb has collected them all.
    if ((resumes(packet) || (packet.is("D") && !keeps_stop_)) && std::exchange(was_stopped_, false))
        owes_sigcont_ = process_.signal(SIGCONT);
    if (resumes(packet)) {
        has_been_resumed_ = true;
        if (!is_non_stop_) resumption_ = packet;
    }
    input_->write(packet.to_wire());
}

void GdbserverProxy::from_server(Packet packet) {
    notice_attachment();
    follow_symbol_lookup(packet);
    if (edit_stop_reply(packet) && !is_ending_) events_.to_gdb(packet.to_wire());
    if (is_ending_) take_leave();
}

bool GdbserverProxy::edit_stop_reply(Packet& packet) {
    const std::size_t start =
        packet.kind == Packet::Kind::notification ? std::string_view("Stop:").size() : 0;
    const std::string_view reply = std::string_view(packet.body).substr(std::min(start, packet.body.size()));
    // While the process runs in all-stop mode, gdbserver sends nothing else but console output.
    const auto resumption = packet.kind == Packet::Kind::message && !packet.is("O")
                                ? std::exchange(resumption_, {})
                                : std::nullopt;
    if (!reply.starts_with('T') || reply.find("thread:") == std::string_view::npos) return true;

    // An exec has replaced the memory that held them.
    if (reply.find(";exec:") != std::string_view::npos || reply.substr(3).starts_with("exec:"))
        breakpoints_.clear();
    const std::string_view signal = reply.substr(1, 2);
    const bool is_of_old_stop =
        owes_sigcont_ && (signal == sigcont || (signal == sigstop && !is_interrupting_));
    if (signal == sigcont) owes_sigcont_ = false;
    if (is_of_old_stop && resumption && !is_ending_) {
        // It was pending all along, so the process has not moved yet.
        resumption_ = resumption;
        input_->write((uses_acks_ ? "+" : "") + resumption->to_wire());
        return false;
    }
    if (signal == sigstop && !has_been_resumed_) {
        packet.body.replace(start + 1, 2, no_signal);
    } else if (signal == sigstop && std::exchange(is_interrupting_, false)) {
        packet.body.replace(start + 1, 2, sigint);
    }
    return true;
}

void GdbserverProxy::follow_symbol_lookup(const Packet& from_server) {
    constexpr std::string_view question = "qSymbol:";
    if (from_server.is(question)) {
        symbol_asked_for_ = from_server.body.substr(question.size());
    } else if (from_server.is("OK") && !symbol_asked_for_) {
        is_looking_up_symbols_ = false;
    }
}

/// "Z0,ADDRESS,KIND" is for a trap instruction. The other types are in hardware.
void GdbserverProxy::note_trap(const Packet& insertion) {
    const auto fields = split(insertion.body, ",");
    const auto address = fields.size() > 1 ? parse_number<Address>(fields[1], 16) : std::nullopt;
    if (!address) return;
    const TrapSite site =
        insertion.is("Z0")
            ? TrapSite{*address, read_memory(living_thread_of(process_.pid()), *address, TrapSite::context)}
            : TrapSite{};
    // gdb inserts its breakpoints anew each time that it resumes the process.
    const auto [noted, is_new] = noted_traps_.try_emplace(site.address, site.original);
    if (!is_new && std::exchange(noted->second, site.original) == site.original) return;
    const PlantedTrap trap{process_.pid(), server_->process().pid(), site};
    traps_.add(trap);
    events_.on_trap(trap);
}

void GdbserverProxy::notice_attachment() {
    if (is_attached_ || process_.tracer() != server_->process().pid()) return;
    is_attached_ = true;
    events_.on_attached();
}

void GdbserverProxy::interrupt() { is_interrupting_ = process_.signal(SIGSTOP); }

void GdbserverProxy::reply(const char* body) const {
    events_.to_gdb((uses_acks_ ? "+" : "") + Packet{.body = body}.to_wire());
}

void GdbserverProxy::end() {
    if (std::exchange(is_ending_, true)) return;
    if (resumption_) interrupt();
    take_leave();
}

/// gdbserver works through what it was sent, and detaches when its input ends.
void GdbserverProxy::take_leave() {
    if (resumption_ || !input_) return;
    const auto send = [&](const std::string& body) {
        input_->write(fmt::format("{0}{1}{0}", uses_acks_ ? "+" : "", Packet{.body = body}.to_wire()));
    };
    if (const auto name = std::exchange(symbol_asked_for_, {})) send("qSymbol::" + *name);  // Unknown.
    if (is_looking_up_symbols_) return;
    for (const std::string& removal : std::exchange(breakpoints_, {})) send(removal);
    input_.reset();
    timeout_.after(std::chrono::seconds(10), [this] { server_->process().signal(SIGKILL); });
}

void GdbserverProxy::finish() {
    timeout_.cancel();
    const WaitStatus status = server_->wait();
    if (status.shell_status() != 0) traps_.remove_all();
    const bool has_failed = status.shell_status() != 0 && !is_ending_;
    if (status.fatal_signal() != 0) complaints_ = "it was killed by " + signal_name(status.fatal_signal());
    is_ending_ = true;
    input_.reset();
    if (is_attached_ && (!keeps_stop_ || has_been_resumed_) &&
        (was_stopped_ || is_interrupting_ || process_.state() == ProcessState::stopped))
        process_.signal(SIGCONT);
    events_.on_ended(has_failed ? fmt::format("gdbserver ended: {}", trim(complaints_)) : "");
}

}  // namespace debugger_stop
