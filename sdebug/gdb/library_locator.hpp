#pragma once

#include <functional>
#include <map>

#include "debugger_stop/protocol/agent.hpp"
#include "sdebug/gdb/object_transfer.hpp"

namespace debugger_stop {

/// Stands between gdb and one gdbserver, and edits the list of shared libraries on its way. With an empty
/// sysroot, gdb opens each name on this host, unless it starts with "target:". So exactly those libraries
/// that are not the same here get that prefix, and only they cross the network.
class LibraryLocator {
public:
    struct Links {
        SendPacket to_gdb;
        SendPacket to_server;
        std::function<void(std::vector<NodeFile>)> ask_identities;
    };

    explicit LibraryLocator(Links links) : links_(std::move(links)), list_(links_.to_gdb, links_.to_server) {}

    void from_gdb(const Packet& packet);
    void from_server(const Packet& packet);
    void take_identities(const std::vector<NodeFile>& files);

private:
    Links links_;
    ObjectTransfer list_;
    std::map<std::string, bool> is_local_;
};

}  // namespace debugger_stop
