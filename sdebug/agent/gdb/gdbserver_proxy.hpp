#pragma once

#include <set>

#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/event_loop.hpp"
#include "debugger_stop/os/trap.hpp"
#include "sdebug/gdb/remote_packets.hpp"

namespace debugger_stop {

/// One gdbserver, and the four things that it takes to make it safe on a rank:
///
///   1. A stopped rank needs a SIGCONT, or it would fall back into its stop. gdb sees neither signal.
///   2. gdbserver interrupts by sending SIGINT to the process group, which is every rank of the node or none.
///      We send SIGSTOP to the one rank, which cannot block it or die of it, and show it to gdb as SIGINT.
///   3. When gdb vanishes, gdbserver detaches but leaves the breakpoints in. We take them out first.
///      When gdbserver dies, we take them out ourselves.
///   4. An IDE's stop button asks for a kill. It gets a detach. gdb's `run` asks for one too, and is refused.
class GdbserverProxy {
public:
    struct Events {
        std::function<void(std::string)> to_gdb;
        Callback on_attached;
        /// Before gdbserver gets the request. Others take the trap out if we die.
        std::function<void(const PlantedTrap&)> on_trap;
        std::function<void(const std::string& problem)> on_ended;
    };

    /// With `keeps_stop`, a process that gdb never resumes is left in its stop.
    GdbserverProxy(EventLoop& loop, const Process& process, bool attach_at_once, bool keeps_stop,
                   Events events);

    const Process& process() const { return process_; }
    void from_gdb(std::string_view bytes);
    /// Lets the process go, and then calls on_ended.
    void end();

private:
    void from_gdb(Packet packet);
    void from_server(Packet packet);
    /// Returns whether gdb is to see it.
    bool edit_stop_reply(Packet& packet);
    void note_trap(const Packet& insertion);
    void notice_attachment();
    void interrupt();
    void reply(const char* body) const;
    void follow_symbol_lookup(const Packet& from_server);
    void take_leave();
    void finish();

    const Process& process_;
    bool attach_at_once_;
    bool keeps_stop_;
    Events events_;
    std::optional<Child> server_;
    std::optional<Stream> input_;
    std::optional<Stream> output_;
    std::optional<Stream> errors_;
    Timer timeout_;
    PacketReader gdb_packets_;
    PacketReader server_packets_;
    std::string complaints_;

    bool was_stopped_;
    bool is_attached_ = false;
    bool is_about_us_ = true;
    bool uses_acks_ = true;
    bool is_non_stop_ = false;
    bool has_been_resumed_ = false;
    bool owes_sigcont_ = false;
    bool is_interrupting_ = false;
    bool is_ending_ = false;
    /// After qSymbol, gdbserver asks the questions, and takes any other request for a malformed answer.
    bool is_looking_up_symbols_ = false;
    std::optional<std::string> symbol_asked_for_;
    /// In all-stop mode: what gdbserver is busy with while the process runs.
    std::optional<Packet> resumption_;
    std::set<std::string> breakpoints_;  ///< Each as the packet that removes it.
    std::map<Address, std::string> noted_traps_;
    PlantedTraps traps_;
};

}  // namespace debugger_stop
