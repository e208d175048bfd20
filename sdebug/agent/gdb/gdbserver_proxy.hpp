#pragma once

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/os/trap.hpp"
#include "sdebug/agent/gdb/library_events.hpp"
#include "sdebug/agent/gdb/packet_filter.hpp"

namespace debugger_stop {

/// One gdbserver on one process, behind LibraryEvents and a PacketFilter. If gdbserver dies, this takes its
/// breakpoints out.
class GdbserverProxy {
public:
    struct Events {
        std::function<void(std::string)> to_gdb;
        Callback on_attached;
        /// Before gdbserver gets the request. Others take the trap out if we die.
        std::function<void(const TrapList&)> on_trap;
        std::function<void(const std::string& problem)> on_ended;
    };

    /// With `keeps_stop`, a process that gdb never resumes is left in its stop.
    GdbserverProxy(EventLoop& loop, const Process& process, bool attach_at_once, bool keeps_stop,
                   Events events);

    const Process& process() const { return process_; }
    void from_gdb(std::string_view bytes);
    /// Lets the process go, and then calls on_ended.
    void end() { filter_.end(); }

private:
    PacketFilter::Effects filter_effects();
    LibraryEvents::Effects library_effects();
    void from_filter(std::string_view bytes);
    void from_server(std::string_view bytes);
    void note_trap(const Packet& insertion);
    void finish();

    const Process& process_;
    Events events_;
    PacketFilter filter_;
    LibraryEvents library_events_;

    std::optional<Child> server_;
    std::optional<Stream> input_;
    std::optional<Stream> output_;
    std::optional<Stream> errors_;
    Timer exit_deadline_;
    PacketReader gdb_packets_;
    PacketReader server_packets_;
    std::string last_error_;
    bool is_attached_ = false;

    std::map<Address, std::string> noted_traps_;
    PlantedTraps traps_;
};

}  // namespace debugger_stop
