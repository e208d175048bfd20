#pragma once

#include "sdebug/gdb/remote_packets.hpp"

namespace debugger_stop {

/// gdb reads an object in pieces, with "qXfer:OBJECT:read:ANNEX:OFFSET,LENGTH". This fetches the whole of it,
/// so that it can be edited, and serves the pieces.
class ObjectTransfer {
public:
    ObjectTransfer(SendPacket to_gdb, SendPacket to_server)
        : to_gdb_(std::move(to_gdb)), to_server_(std::move(to_server)) {}

    void from_gdb(const Packet& request);
    /// Answers from an object of ours, without gdbserver.
    void serve(const Packet& request, std::string object);
    /// Passes on what is not part of the object. Returns whether the object has just become complete. The
    /// caller then edits `contents` and calls answer().
    bool from_server(const Packet& packet);
    void answer();

    std::string contents;

private:
    /// Returns whether it is for more of the last object.
    bool parse(const Packet& request);
    void fetch_more();

    SendPacket to_gdb_;
    SendPacket to_server_;
    bool is_fetching_ = false;
    std::string request_;  ///< Up to the offset.
    std::size_t offset_ = 0;
    std::size_t length_ = 0;
};

}  // namespace debugger_stop
