#pragma once

#include "sdebug/gdb/remote_packets.hpp"

namespace debugger_stop {

/// For each new library, gdb offers to look up symbols, with "qSymbol::". Once gdbserver has what it needs
/// for threads, it always asks one question, for a symbol of its tracing library. This asks it in gdbserver's
/// stead.
class SymbolLookups {
public:
    /// The reply to a qSymbol request, unless gdbserver must get it. If gdb does know the symbol, gdbserver
    /// must first be brought to ask. `open_lookup` then gets the request for that, whose reply is to be
    /// dropped.
    std::optional<Packet> answer(const Packet& request, const SendPacket& open_lookup);
    void from_server(const Packet& packet);

private:
    enum class Stage {
        idle,
        offered,
        asked_once,
        answered_unknown,
        asked_by_us,
    };

    Stage stage_ = Stage::idle;
    std::string first_question_;
    bool is_only_question_ = false;
};

}  // namespace debugger_stop
