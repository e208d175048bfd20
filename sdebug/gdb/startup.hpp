// The commands with which `sdebug gdb` starts gdb.
#pragma once

#include <map>

#include "debugger_stop/protocol/agent.hpp"

namespace debugger_stop {

struct GdbStartup {
    std::vector<std::string> commands;           ///< For -ex. gdb goes on after one that fails.
    std::map<std::string, std::string> scripts;  ///< The text of each file that they source, by its path.
};

/// `folder` holds the sockets and is to hold the scripts. gdb has opened all scripts by its last connection.
GdbStartup plan_gdb_startup(const std::vector<Debuggee>& debuggees, const std::string& folder,
                            bool prefer_local_files);

/// `info inferiors` shows this name.
std::string socket_path(const std::string& folder, Member member);

/// The command that selects the innermost frame with this program counter.
std::string select_frame_at(std::uint64_t pc);

/// Whether gdb can be told to read this host's file in place of the node's.
bool is_the_same_here(const NodeFile& file);

}  // namespace debugger_stop
