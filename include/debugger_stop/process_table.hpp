#pragma once

#include <sys/types.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "debugger_stop/rank_set.hpp"

namespace debugger_stop {

/// Where a step's ranks are. Names are stored once, however many ranks share them, and never move.
class ProcessTable {
public:
    struct Entry {
        const std::string* node = nullptr;
        const std::string* executable = nullptr;
        pid_t pid = 0;
        RankState state = RankState::running;
        bool is_awaited = false;  ///< It has yet to reach the place that an option named.
    };

    ProcessTable() = default;
    ProcessTable(ProcessTable&&) = default;

    const std::string* intern(std::string_view name);

    RankSet ranks_in(RankState state) const;
    /// The nodes of these ranks, each once.
    std::vector<std::string> nodes_of(const RankSet& ranks) const;

    StepId step;
    std::string starter_host;
    pid_t starter_pid = 0;
    std::vector<Entry> entries;  ///< By rank.

private:
    std::set<std::string, std::less<>> names_;
};

/// Writes the table's JSON in pieces, so that no copy of a large one is ever in memory.
class TableJson {
public:
    using Write = std::function<void(std::string_view)>;

    TableJson(StepId step, std::string_view starter_host, pid_t starter_pid, Write write);

    /// A pid of 0 is not known.
    void add(Member member, std::string_view node, pid_t pid, std::string_view executable, RankState state);
    /// `more` is further keys of the outer object, each after a comma.
    void finish(std::string_view more = "");

private:
    /// Neighbouring ranks mostly share their names.
    struct Escaper {
        const std::string& operator()(std::string_view name);
        std::string plain;
        std::string escaped = R"("")";
    };

    Write write_;
    std::string text_;
    std::string_view separator_ = "\n ";
    Escaper node_;
    Escaper executable_;
};

}  // namespace debugger_stop
