// What sdebug run and sdebug watch cost, and every command on steps with and without the plugin.

#include <unistd.h>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {
namespace {

const std::string lammps_run = "lmp -log none -in /opt/sandbox/programs/melt.lammps -var steps ";
const std::string training = "/opt/sandbox/applications/bin/python /opt/sandbox/programs/";

void bench_run() {
    const auto hundred = [](const std::string& command) -> Trial {
        return [=] {
            const Stopwatch watch;
            output_of("for i in {1..100}; do " + command + "; done");
            return watch.elapsed() / 100;
        };
    };
    const auto times = medians(11, {hundred("sdebug run /bin/true"), hundred("/bin/true")});
    fmt::print("  sdebug run adds {:.2f} ms to a rank\n", (times[0] - times[1]).count());
}

/// By the program's own clock. `filter` picks the milliseconds from its output.
void bench_watch(std::string_view label, const std::string& job, const std::string& filter) {
    const auto own_time = [&](const std::string& script) -> Trial {
        return [=] {
            await_idle_cluster();
            return Milliseconds(std::stod(output_of(fmt::format("{} {} | {}; wait", script, job, filter))));
        };
    };
    const auto times = medians(15, {own_time("sdebug watch --wait --crash --hang 5s 2>/dev/null & srun -Q"),
                                    own_time("srun -Q --debugger-crash --debugger-hang=5s")});
    print_ratio(label, times[0], times[1]);
}

/// Each rank says a line, and has `warm_up` to get to its work.
void bench_commands(std::string_view label, const std::string& options, const std::string& program, int ranks,
                    unsigned warm_up, const std::string& expression) {
    output_of(fmt::format("printf '#!/bin/sh\\necho; exec {} >/dev/null\\n' >rank; chmod +x rank", program));
    const std::vector<std::string> commands{
        "ranks",    "stacks",  "print " + expression, "queues",
        "deadlock", "why",     "snapshot -o saved",   "gdb --ranks 1 -- -batch",
        "stop",     "continue"};
    std::vector<std::vector<Milliseconds>> times;
    for (const std::string way : {"sdebug run --mpi", "--debugger-crash --debugger-mpi"}) {
        const BenchJob job(fmt::format("{} {} ./rank", options, way), ranks);
        sleep(warm_up);
        std::vector<Trial> trials;
        trials.reserve(commands.size() + 1);
        for (const std::string& command : commands) {
            trials.push_back(job.quietly([&] {
                output_of("rm -rf saved");
                std::vector<std::string> line = words("sdebug " + command);
                line.insert(line.begin() + 2, {"-j", job.step});
                const Stopwatch watch;
                Command(line).finish();
                return watch.elapsed();
            }));
        }
        trials.push_back(job.quietly(whole(job.on_each_node("true"))));
        times.push_back(medians(3, trials));
    }
    for (std::size_t i = 0; i <= commands.size(); ++i)
        print_ratio(
            fmt::format("{}: {}", label, i < commands.size() ? words(commands[i]).front() : "an empty step"),
            times[0][i], times[1][i]);
}

}  // namespace

void bench_no_plugin() {
    print_heading("sdebug run and sdebug watch, beside the options", "no plugin", "plugin");
    bench_run();
    bench_watch("watching LAMMPS", "--mpi=pmix " + lammps_run + "500",
                "awk '/^Loop time/ {print $4 * 1000}'");
    bench_watch("watching PyTorch", "-w n1 " + training + "train.py time", "tail -1");
    bench_commands("LAMMPS", "-N4 --mpi=pmix", lammps_run + "10000000", 4, 3, "environ");
    bench_commands("PyTorch", "-N4", training + "training.py evaluation", 4, 12, "rank");
    bench_commands("1,024 ranks", "-N4 --ntasks-per-node=256", "hello wait", 1024, 2, "rank");
}

}  // namespace debugger_stop::testing
