#pragma once

#include <chrono>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

namespace debugger_stop {

using Duration = std::chrono::milliseconds;

/// Reads "90s", "1h30m" or one of Slurm's --time forms, where a bare number is minutes.
/// As in Slurm, zero and "unlimited" mean that there is no limit, which gives nothing.
std::optional<Duration> parse_time_limit(std::string_view text);

/// "90 s", "10 min", "2 h"
std::string format_duration(Duration duration);

/// "2027-01-08T17:46:50+0000", in the local zone.
std::string format_time(std::time_t time);

}  // namespace debugger_stop
