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

/// A running job to measure against. Its ranks each print one line when they are ready.
class BenchJob {
public:
    BenchJob(const std::string& srun_arguments, int ranks);
    ~BenchJob();

    /// The command line of an overlapping step with one task a node.
    std::string on_each_node(const std::string& command) const;

    /// Waits until no step of an earlier trial is still ending.
    void await_quiet() const;
    Trial quietly(const Trial& trial) const;

    std::string step;

private:
    Command srun_;
};

void bench_gdb_ranks();
void bench_incidents();
void bench_launch();
void bench_launchers();
void bench_no_plugin();
void bench_python();
void bench_queues();
void bench_races();
void bench_sdebug();
void bench_scale();
void bench_snapshots();
void bench_stacks();
void bench_values();
void bench_why();

}  // namespace debugger_stop::testing
