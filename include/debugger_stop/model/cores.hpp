// The core files of a snapshot.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "debugger_stop/base/fields.hpp"
#include "debugger_stop/base/pool.hpp"
#include "debugger_stop/base/rank_set.hpp"

namespace debugger_stop {

/// The ranks of --cores and --debugger-cores.
struct CoreChoice {
    /// `odd` chooses no more than these.
    static constexpr std::size_t most_odd = 16;

    bool is_odd = false;
    RankSet ranks;

    /// Takes "odd", "all" or a list.
    static CoreChoice parse(std::string_view text);
};

/// A program or library that a core needs.
struct BuiltFile {
    std::string path;
    std::string build;  ///< See build_of().
    WIRE_FIELDS(path, build)
    auto operator<=>(const BuiltFile&) const = default;
};

struct Core {
    using Files = Pool<std::vector<BuiltFile>>;  ///< In each list the program is first.

    Rank rank = 0;
    std::uint64_t bytes = 0;  ///< On the disk.
    std::uint64_t pause_in_microseconds = 0;
    std::uint64_t own_pc = 0;  ///< Of the frame to show, in a rank that has failed.
    Files::Id files = Files::none;
    WIRE_FIELDS(rank, bytes, pause_in_microseconds, own_pc, files)
};

struct Cores {
    std::vector<Core> ranks;
    Core::Files files;
    WIRE_FIELDS(ranks, files)

    void append(const Cores& other);
};

/// In a snapshot's folder.
std::string core_path(const std::string& folder, Rank rank);

}  // namespace debugger_stop
