#pragma once

#include "sdebug/gdb/constant_memory.hpp"
#include "sdebug/gdb/library_locator.hpp"
#include "sdebug/gdb/symbol_lookups.hpp"

namespace debugger_stop {

/// Stands between `sdebug gdb`'s gdb and one gdbserver, on gdb's host. It makes no system call. It
///
///   - adds the register `$_rank`;
///   - shows a kept crash's signal in `$_siginfo`, in place of the SIGSTOP that keeps the process;
///   - lets gdb attach to many processes in non-stop mode, one at a time (see OtherStops);
///   - answers the requests that need no trip to the node.
class InferiorLink {
public:
    struct Options {
        bool prefer_local_files = false;  ///< See LibraryLocator.
        bool is_one_of_several = false;
    };

    InferiorLink(Debuggee debuggee, Options options, LibraryLocator::Links links);
    InferiorLink(const InferiorLink&) = delete;

    void from_gdb(Packet packet);
    void from_server(const Packet& packet);
    void take_identities(const std::vector<NodeFile>& files) { locator_.take_identities(files); }

private:
    /// In non-stop mode, `attach` returns at the first thread's stop, and each further one would end the wait
    /// for the next process. So they stay in gdbserver's queue until an `attach` in all-stop mode asks each
    /// thread to stop.
    enum class OtherStops { to_hold, held, asked_for, passed };

    std::optional<Packet> answer(const Packet& request);
    bool has_selected_crash() const;
    void release_other_stops(const Packet& resumption);
    void to_server(const Packet& packet);

    Debuggee debuggee_;
    bool prefer_local_files_;
    OtherStops other_stops_;
    LibraryLocator::Links links_;
    ObjectTransfer object_;
    LibraryLocator locator_;
    ConstantMemory memory_;
    SymbolLookups lookups_;

    bool gdb_wants_acks_ = true;
    bool is_non_stop_ = false;
    std::string selected_thread_;
    bool has_selected_debuggee_ = true;
    /// gdb ignores the reply to a thread's selection, so that waits until it can travel with another request.
    std::optional<Packet> unsent_selection_;
    unsigned unwanted_replies_ = 0;
};

}  // namespace debugger_stop
