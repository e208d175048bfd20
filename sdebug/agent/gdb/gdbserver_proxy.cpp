#include "sdebug/agent/gdb/gdbserver_proxy.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "sdebug/agent/gdb/loader_state.hpp"
#include "sdebug/agent/sdebug_link.hpp"

namespace debugger_stop {

GdbserverProxy::GdbserverProxy(EventLoop& loop, const Process& process, bool attach_at_once, bool keeps_stop,
                               Events events)
    : process_(process),
      events_(std::move(events)),
      filter_({living_thread_of(process.pid()), process.state() == ProcessState::stopped, keeps_stop,
               attach_at_once},
              filter_effects()),
      library_events_(living_thread_of(process.pid()), library_effects()),
      exit_deadline_(loop) {
    Pipe input;
    Pipe output;
    Pipe errors;
    Child::Options options{
        .arguments = {"gdbserver", "--once", "--multi", "-"},
        .descriptors = {input.read_end.get(), output.write_end.get(), errors.write_end.get()},
        .ignored_signals = signals_for_the_job};
    if (attach_at_once)
        options.arguments = {"gdbserver", "--once", "--attach", "-",
                             std::to_string(living_thread_of(process.pid()))};
    try {
        server_.emplace(options);
    } catch (const std::exception& error) {
        throw Error("{}; install gdbserver on the compute nodes", error.what());
    }
    input_.emplace(loop, std::move(input.write_end));
    errors_.emplace(
        loop, std::move(errors.read_end), [this](std::string_view bytes) { last_error_ = bytes; }, [] {});
    output_.emplace(loop, std::move(output.read_end), std::bind_front(&GdbserverProxy::from_server, this),
                    [this] { finish(); });
}

PacketFilter::Effects GdbserverProxy::filter_effects() {
    return {.to_gdb = std::bind_front(&GdbserverProxy::from_filter, this),
            .to_server = [this](const std::string& bytes) { input_->write(bytes); },
            .close_server_input =
                [this] {
                    input_.reset();
                    exit_deadline_.after(std::chrono::seconds(10),
                                         [this] { server_->process().signal(SIGKILL); });
                },
            .signal_debuggee = [this](int signal) { return process_.signal(signal); },
            .note_breakpoint = std::bind_front(&GdbserverProxy::note_trap, this),
            .path_for_server =
                [this](const std::string& path) {
                    return followed_path_through(living_thread_of(process_.pid()), path);
                }};
}

LibraryEvents::Effects GdbserverProxy::library_effects() {
    return {.to_gdb = [this](const Packet& packet) { events_.to_gdb(packet.to_wire()); },
            .to_server = [this](const Packet& packet) { filter_.from_gdb(packet); },
            .read_loader = [this] { return read_loader(living_thread_of(process_.pid())); },
            .constant_ranges = [this] { return constant_ranges(living_thread_of(process_.pid())); }};
}

void GdbserverProxy::from_filter(std::string_view bytes) {
    PacketReader packets;
    packets.feed(bytes);
    while (const auto packet = packets.next()) library_events_.from_server(*packet);
}

void GdbserverProxy::from_gdb(std::string_view bytes) {
    gdb_packets_.feed(bytes);
    while (auto packet = gdb_packets_.next()) library_events_.from_gdb(std::move(*packet));
}

void GdbserverProxy::from_server(std::string_view bytes) {
    if (!is_attached_ && process_.tracer() == server_->process().pid()) {
        is_attached_ = true;
        events_.on_attached();
    }
    server_packets_.feed(bytes);
    while (auto packet = server_packets_.next()) filter_.from_server(std::move(*packet));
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
    const TrapList trap{process_.pid(), server_->process().pid(), {site}};
    traps_.add(trap);
    events_.on_trap(trap);
}

void GdbserverProxy::finish() {
    exit_deadline_.cancel();
    const WaitStatus status = server_->wait();
    if (status.shell_status() != 0) traps_.remove_all();
    const bool has_failed = status.shell_status() != 0 && !filter_.is_ending();
    if (status.fatal_signal() != 0) last_error_ = "it was killed by " + signal_name(status.fatal_signal());
    filter_.server_has_exited();
    input_.reset();
    if (is_attached_ && filter_.needs_sigcont(process_.state() == ProcessState::stopped))
        process_.signal(SIGCONT);
    events_.on_ended(has_failed ? fmt::format("gdbserver ended: {}", trim(last_error_)) : "");
}

}  // namespace debugger_stop
