#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/support/command.hpp"

namespace debugger_stop::testing {

using Milliseconds = std::chrono::duration<double, std::milli>;
using Trial = std::function<Milliseconds()>;

class Stopwatch {
public:
    Milliseconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The median of each trial. They take turns, so that the machine's moods touch all alike.
std::vector<Milliseconds> medians(int rounds, const std::vector<Trial>& trials);

/// Splits at spaces, so that no shell's start-up is timed.
std::vector<std::string> words(const std::string& command_line);

/// The time of a whole command, which must succeed.
Trial whole(const std::string& command_line);

void print_heading(std::string_view title, std::string_view ours, std::string_view peer);
void print_ratio(std::string_view label, Milliseconds ours, Milliseconds peer);

/// Waits until Slurm has let go of the last job, so that the next one does not queue.
void await_idle_cluster();

void bench_launch();
void bench_scale();

}  // namespace debugger_stop::testing
