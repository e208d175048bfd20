// How often the races of docs/transparency.md cut a write short, under conditions that are made to provoke
// them.

#include <fmt/format.h>

#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {

void bench_races() {
    fmt::print("\nShort writes in 10 s\n");
    for (const std::string noise : {"quiet", "children", "signals"}) {
        for (const auto& [options, is_looked_at] :
             {std::pair("--debugger-crash", false), {"", true}, {"--debugger-crash", true}}) {
            Command srun = start(fmt::format("srun {} streamer {}", options, noise));
            while (is_looked_at && srun.is_running()) run("sdebug stacks --no-lines --samples 20");
            fmt::print("  {:<9} {:<17} {:<19} {}", noise, options, is_looked_at ? "ten looks a second" : "",
                       srun.finish().out);
            await_idle_cluster();
        }
    }
}

}  // namespace debugger_stop::testing
