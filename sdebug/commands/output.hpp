// What all commands' output has in common.
#pragma once

#include <chrono>
#include <string>

#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/model/missing.hpp"
#include "sdebug/commands/invocation.hpp"

namespace debugger_stop {

/// Writes to standard output, or throws. If the reader has gone, as `head` does, the program ends quietly.
void print(std::string_view text);

/// "sdebug: <line>" on standard error.
void warn(std::string_view line);

/// Names what is missing on standard error, and says how much of the work on `chosen` was done.
ExitStatus conclude(const Missing& missing, const RankSet& chosen);

/// One line on a terminal, rewritten in place, that appears only when a wait gets long.
class Progress {
public:
    Progress() = default;
    Progress(const Progress&) = delete;
    ~Progress() { clear(); }

    void show(std::string_view activity);
    void clear();

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    bool is_shown_ = false;
};

}  // namespace debugger_stop
