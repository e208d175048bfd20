// What all commands' output has in common.
#pragma once

#include <chrono>
#include <string>

#include "sdebug/invocation.hpp"
#include "sdebug/missing.hpp"

namespace debugger_stop {

/// Writes to standard output, or throws. If the reader has gone, as `head` does, the program ends quietly.
void print(std::string_view text);

/// "sdebug: <line>" on standard error.
void warn(std::string_view line);

enum class Colour { plain = 0, bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 };

/// Colours only what goes to a terminal, and honours NO_COLOR.
std::string paint(Colour colour, std::string_view text);

/// `, "missing": [...]`
std::string missing_json(const Missing& missing);

/// `{"version": 1, "step": "12.0", "missing": [...]`, for a command to add its own keys to.
std::string json_opening(StepId step, const Missing& missing);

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
