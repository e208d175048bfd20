#include "tests/bench/measure.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop::testing {

std::vector<Milliseconds> medians(int rounds, const std::vector<Trial>& trials) {
    std::vector<std::vector<Milliseconds>> times(trials.size());
    for (int round = 0; round < rounds; ++round) {
        for (std::size_t turn = 0; turn < trials.size(); ++turn) {
            const std::size_t i = (turn + round) % trials.size();
            times[i].push_back(trials[i]());
        }
    }
    std::vector<Milliseconds> result;
    for (auto& series : times) {
        std::ranges::sort(series);
        result.push_back(series[series.size() / 2]);
    }
    return result;
}

std::vector<std::string> words(const std::string& command_line) {
    const auto pieces = split(command_line, " ");
    return {pieces.begin(), pieces.end()};
}

Trial whole(const std::string& command_line) {
    return [command_line] {
        const Stopwatch watch;
        const Outcome outcome = Command(words(command_line)).finish(10min);
        if (outcome.status != 0) throw Error("{} failed: {}", command_line, outcome.err);
        return watch.elapsed();
    };
}

void print_heading(std::string_view title, std::string_view ours, std::string_view peer) {
    fmt::print("\n{:<44}{:>22}{:>22}{:>9}\n", title, ours, peer, "ratio");
}

void print_ratio(std::string_view label, Milliseconds ours, Milliseconds peer) {
    fmt::print("  {:<42}{:>19.1f} ms{:>19.1f} ms{:>9.3f}\n", label, ours.count(), peer.count(), ours / peer);
}

void await_idle_cluster() { output_of("while squeue --noheader | grep -q .; do sleep 0.02; done"); }

BenchJob::BenchJob(const std::string& srun_arguments, int ranks)
    : srun_((await_idle_cluster(), words("srun " + srun_arguments))) {
    for (int rank = 0; rank < ranks; ++rank) srun_.await_out("\n", 5min);
    step = output_of("until squeue --steps --noheader --format %i | grep .; do sleep 0.02; done");
}

BenchJob::~BenchJob() {
    srun_.signal(SIGTERM);
    waitpid(srun_.pid(), nullptr, 0);
}

std::string BenchJob::on_each_node(const std::string& command) const {
    return fmt::format("srun --jobid={} --overlap -N4 -n4 --ntasks-per-node=1 {}",
                       step.substr(0, step.find('.')), command);
}

void BenchJob::await_quiet() const {
    output_of(fmt::format(
        "while squeue --steps --noheader --format %i | grep -qvx {}; do sleep 0.02; done; sleep 0.05", step));
}

Trial BenchJob::quietly(const Trial& trial) const {
    return [this, trial] {
        await_quiet();
        return trial();
    };
}

}  // namespace debugger_stop::testing
