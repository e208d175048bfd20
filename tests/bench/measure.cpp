#include "tests/bench/measure.hpp"

#include <algorithm>

#include "debugger_stop/error.hpp"
#include "debugger_stop/text.hpp"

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

}  // namespace debugger_stop::testing
