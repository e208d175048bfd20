// The starter at sizes that no sandbox reaches, with simulated helpers.

#include <sstream>

#include <fmt/format.h>

#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {

void bench_scale() {
    fmt::print("\nThe starter, with simulated helpers of 64 ranks on loopback\n");
    for (const int nodes : {1024, 4096, 16384}) {
        double bytes = 0;
        const auto simulate = [&] {
            double milliseconds = 0;
            std::istringstream(output_of(fmt::format("ulimit -n hard; simulated-launch {} 64", nodes))) >>
                milliseconds >> bytes;
            return Milliseconds(milliseconds);
        };
        const Milliseconds time = medians(5, {simulate})[0];
        fmt::print(
            "  {:>7} ranks: published after {:6.0f} ms ({:.2f} us a rank), {:.0f} bytes a rank added\n",
            nodes * 64, time.count(), time.count() * 1000 / (nodes * 64), bytes);
    }
}

}  // namespace debugger_stop::testing
