// sdebug snapshot against why, its cores against gcore, and --from at scale.
#include <filesystem>

#include <fmt/format.h>

#include "debugger_stop/formats/explanation.hpp"
#include "debugger_stop/formats/page.hpp"
#include "debugger_stop/formats/saved.hpp"
#include "debugger_stop/os/atomic_file.hpp"
#include "tests/bench/measure.hpp"
#include "tests/support/simulated_job.hpp"

namespace debugger_stop::testing {
namespace {

Trial into_a_new_folder(const std::string& command) {
    return [trial = whole(command)] {
        output_of("rm -rf saved");
        return trial();
    };
}

void bench_against_why() {
    print_heading("Without cores, on 4 nodes", "snapshot", "why");
    for (const auto& [label, arguments, ranks] :
         {std::tuple("a recorded deadlock of 4 ranks", "--debugger-mpi --mpi=pmix halo pair", 4),
          {"the same of 32 ranks", "--debugger-mpi --mpi=pmix halo pair", 32},
          {"256 ranks that sleep", "sleeper", 256}}) {
        const BenchJob job(fmt::format("-N4 --ntasks-per-node={} {}", ranks / 4, arguments), ranks);
        const auto times = medians(7, {job.quietly(into_a_new_folder("sdebug snapshot -o saved " + job.step)),
                                       job.quietly(whole("sdebug why " + job.step))});
        print_ratio(label, times[0], times[1]);
    }
}

void bench_core() {
    print_heading("A core of 1 GiB, half of it touched", "the rank's pause", "gcore");
    const BenchJob job("-w n1 --mem=4G ballast", 1);
    const Trial ours = [&] {
        return Milliseconds(
            std::stod(output_of(fmt::format("rm -rf saved; sdebug snapshot -o saved --cores 0 {} 2>&1 | sed "
                                            "-n 's/.*at most \\(.*\\) ms/\\1/p'",
                                            job.step))));
    };
    const Trial gcore = [] {
        return Milliseconds(std::stod(on_node("n1",
                                              "cd ~user1; rm -f gcore.*; pid=$(pgrep -x ballast); "
                                              "start=$(date +%s%N); gcore -o gcore $pid >/dev/null 2>&1; "
                                              "echo $((($(date +%s%N) - start) / 1000000))")));
    };
    const auto times = medians(5, {ours, gcore});
    print_ratio("to write it", times[0], times[1]);
    fmt::print("  MiB on the disk: {}\n",
               output_of("du -m saved/core.0 gcore.* | cut -f1 | xargs; rm -rf saved gcore.*"));
}

void bench_simulated() {
    fmt::print("\nA snapshot of 1,048,576 simulated ranks\n");
    for (const std::string_view shape : {"a ring", "a late rank"}) {
        {
            const Snapshot snapshot = simulated_snapshot(shape, 1 << 20);
            const Explanation explanation = explain(snapshot);
            std::filesystem::create_directory("/tmp/large");
            for (const auto& [name, text] :
                 {std::pair("snapshot.json", to_saved(snapshot, to_json(snapshot, explanation))),
                  {"index.html",
                   snapshot_html(snapshot, explanation, [](const std::string&) { return ""; })}}) {
                AtomicFile file(fmt::format("/tmp/large/{}", name), "bench");
                file.write(text);
                file.commit();
            }
        }
        fmt::print("  {}: {} KiB", shape,
                   output_of("chmod -R a+r /tmp/large; du -sk /tmp/large | cut -f1", "root"));
        for (const char* command : {"why", "stacks", "ranks --ranks 7", "deadlock"})
            fmt::print(", {} {:.0f} ms", command,
                       medians(3, {whole(fmt::format("sdebug {} --from /tmp/large", command))})[0].count());
        fmt::print("\n");
    }
}

}  // namespace

void bench_snapshots() {
    bench_against_why();
    bench_core();
    bench_simulated();
}

}  // namespace debugger_stop::testing
