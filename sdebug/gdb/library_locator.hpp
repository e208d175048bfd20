#pragma once

#include <functional>
#include <map>

#include "debugger_stop/protocol/agent.hpp"
#include "sdebug/gdb/remote_packets.hpp"

namespace debugger_stop {

/// Stands between gdb and one gdbserver, and edits the list of shared libraries on its way. With an empty
/// sysroot, gdb opens each name on this host, unless it starts with "target:". So exactly those libraries
/// that are not the same here get that prefix, and only they cross the network.
class LibraryLocator {
public:
    struct Links {
        std::function<void(const Packet&)> to_gdb;
        std::function<void(const Packet&)> to_server;
        std::function<void(std::vector<NodeFile>)> ask_identities;
    };

    explicit LibraryLocator(Links links) : links_(std::move(links)) {}

    void from_gdb(const Packet& packet);
    void from_server(const Packet& packet);
    void take_identities(const std::vector<NodeFile>& files);

private:
    void fetch_more();
    void answer_gdb();

    Links links_;
    std::map<std::string, bool> is_local_;
    bool is_fetching_ = false;
    std::string annex_;
    std::string list_;  ///< XML
    std::size_t offset_ = 0;
    std::size_t length_ = 0;
};

}  // namespace debugger_stop
