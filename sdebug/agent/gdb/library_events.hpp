#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <set>

#include "debugger_stop/os/processor.hpp"
#include "sdebug/gdb/remote_packets.hpp"

namespace debugger_stop {

/// gdb keeps a breakpoint in the dynamic loader, which every dlopen and dlclose hits twice. To step over it,
/// gdb would stop every thread of every rank and then resume them all. In non-stop mode, this state machine
/// takes the step on the node instead. gdb gets the protocol's `library` event for the second hit, at which
/// the list of libraries is complete, and nothing for the first.
///
/// No other thread can pass the breakpoint while it is out, because the stepping one holds the loader's lock.
/// A hit that comes in any unusual state goes to gdb as it is.
class LibraryEvents {
public:
    /// The part of the loader's `r_debug` that matters here.
    struct Loader {
        Address breakpoint = 0;
        bool is_consistent = false;
    };

    struct Effects {
        SendPacket to_gdb;
        SendPacket to_server;
        std::function<std::optional<Loader>()> read_loader;
        /// The value of the `library` field, which gdb ignores and ConstantMemory reads.
        std::function<std::string()> constant_ranges;
    };

    LibraryEvents(pid_t debuggee, Effects effects) : debuggee_(debuggee), effects_(std::move(effects)) {}

    void from_gdb(Packet packet);
    void from_server(const Packet& packet);

private:
    /// Each stage but the first ends when gdbserver has answered all requests.
    enum class Stage {
        idle,
        awaiting_gdbs_replies,
        acknowledging_hit,
        stepping,  ///< It also waits for a stop.
        inserting,
        acknowledging_step,
        resuming,
    };

    void follow_request(const Packet& packet);
    void follow_resumption(std::string_view actions);
    bool take_hit(std::string_view stop);
    bool is_end_of_step(std::string_view stop) const;
    void advance();
    void enter(Stage stage, const std::vector<std::string>& requests);
    void finish();
    void pass_to_gdb(Packet packet);

    pid_t debuggee_;
    Effects effects_;

    Stage stage_ = Stage::idle;
    std::size_t open_requests_ = 0;
    std::deque<Packet> held_;  ///< What gdb has sent since the hit.
    /// A stop that gdbserver has reported, and that gdb is still to hear of and acknowledge.
    std::optional<std::string> stop_;
    std::string thread_;    ///< The one that steps, until its next stop.
    std::string location_;  ///< The breakpoint's "ADDRESS,KIND".
    bool is_consistent_ = false;

    // What gdb has asked for.
    std::set<std::string, std::less<>> breakpoints_;      ///< "ADDRESS,KIND" of those without a condition.
    std::set<std::string, std::less<>> threads_to_stop_;  ///< By a step or at once. Empty text means all.
    bool uses_acks_ = true;
    bool has_selected_debuggee_ = true;
    bool is_in_dialogue_ = false;  ///< gdbserver may answer the last request with one of its own.
};

}  // namespace debugger_stop
