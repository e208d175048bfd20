#pragma once

#include <sys/types.h>

#include <functional>
#include <set>

#include "sdebug/gdb/remote_packets.hpp"

namespace debugger_stop {

/// The state machine between gdb and one gdbserver. It makes no system call. It does the five things that it
/// takes to make gdbserver safe on a rank:
///
///   1. A stopped rank needs a SIGCONT, or it would fall back into its stop. gdb sees neither signal.
///   2. gdbserver interrupts by sending SIGINT to the process group, which is every rank of the node or none.
///      We send SIGSTOP to the one rank, which cannot block it or die of it, and show it to gdb as SIGINT.
///   3. When gdb vanishes, gdbserver detaches but leaves the breakpoints in. We take them out first.
///   4. An IDE's stop button asks for a kill. It gets a detach. gdb's `run` asks for one too, and is refused.
///   5. gdbserver opens files by entering the process's mount namespace, which a user may not do for a
///   container's.
///      It gets paths that lead there from its own.
class PacketFilter {
public:
    struct Debuggee {
        pid_t pid = 0;
        bool is_stopped = false;
        bool keeps_stop = false;         ///< If gdb never resumes it, it is left in that stop.
        bool kill_means_detach = false;  ///< Otherwise a kill is refused.
    };

    struct Effects {
        std::function<void(const std::string&)> to_gdb;
        std::function<void(const std::string&)> to_server;
        /// gdbserver works through what it was sent, and then detaches.
        std::function<void()> close_server_input;
        /// Returns whether it was sent.
        std::function<bool(int)> signal_debuggee;
        /// Takes a Z packet, before gdbserver gets it.
        std::function<void(const Packet&)> note_breakpoint;
        /// Takes a path of the debuggee's.
        std::function<std::string(const std::string&)> path_for_server = [](const std::string& path) {
            return path;
        };
    };

    PacketFilter(Debuggee debuggee, Effects effects);

    void from_gdb(Packet packet);
    void from_server(Packet packet);
    /// gdb has gone. This brings gdbserver to where it can detach.
    void end();
    void server_has_exited() { stage_ = Stage::closed; }

    bool is_ending() const { return stage_ != Stage::serving; }
    /// Once gdbserver has detached: whether the process is in a stop, or about to be, that we must undo.
    bool needs_sigcont(bool is_stopped_now) const;

private:
    enum class Stage {
        serving,
        ending,  ///< We wait for the process to stop, or for a symbol lookup to end.
        closed,
    };

    /// The stop that the process was in before gdb came.
    enum class EarlierStop {
        none,
        in_force,
        being_undone,  ///< Our SIGCONT has yet to be reported.
    };

    /// After qSymbol, gdbserver asks the questions, and takes any other request for a malformed answer.
    enum class SymbolLookup { none, awaits_server, awaits_gdb };

    /// Returns whether it has answered the packet itself.
    bool intercept(const Packet& packet);
    void redirect_files(Packet& packet);
    void follow_modes(const Packet& packet);
    void follow_breakpoints(const Packet& packet);
    /// Returns whether gdb is to see it.
    bool edit_stop_reply(Packet& packet);
    void interrupt();
    void close_if_ready();
    std::string ack() const { return uses_acks_ ? "+" : ""; }

    Debuggee debuggee_;
    Effects effects_;

    Stage stage_ = Stage::serving;
    EarlierStop earlier_stop_;
    SymbolLookup symbol_lookup_ = SymbolLookup::none;
    std::string symbol_asked_for_;
    /// In all-stop mode: what gdbserver is busy with while the process runs.
    std::optional<Packet> resumption_;
    bool has_been_resumed_ = false;
    bool is_interrupting_ = false;
    std::set<std::string> breakpoints_;  ///< Each as the packet that removes it.

    // Modes that gdb has chosen.
    bool uses_acks_ = true;
    bool is_non_stop_ = false;
    bool has_selected_debuggee_ = true;
    bool uses_debuggees_files_ = false;
};

}  // namespace debugger_stop
