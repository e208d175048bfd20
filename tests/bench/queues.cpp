// sdebug queues against gdb on each rank, and the search for deadlocks among simulated ranks.

#include <fmt/core.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/formats/deadlock.hpp"
#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {
namespace {

void bench_against_gdb() {
    print_heading("Message queues, on 4 nodes", "sdebug", "gdb -batch -p, a rank");
    output_of(
        R"(printf '#!/bin/sh\nfor p in $(pgrep -x halo); do gdb -batch -p $p; done >/dev/null 2>&1\n' >each-gdb; chmod +x each-gdb)");
    for (const int ranks : {4, 32}) {
        const BenchJob job(fmt::format("-N4 -n{} --mpi=pmix env POLL=1 halo pair", ranks), ranks);
        const Trial queues = job.quietly(whole("sdebug queues " + job.step));
        const Trial first_queues = [&] {
            output_of("rm -rf .cache");
            return queues();
        };
        const Trial gdb = job.quietly(whole(job.on_each_node("./each-gdb")));
        const auto polling =
            medians(3, {gdb, first_queues, queues, job.quietly(whole("sdebug deadlock " + job.step))});
        print_ratio(fmt::format("queues, {} ranks", ranks), polling[2], polling[0]);
        print_ratio("  the first time, which compiles types", polling[1], polling[0]);
        print_ratio("  deadlock, with its pause of 1 s", polling[3], polling[0]);
        output_of("sdebug stop " + job.step);  // Polling ranks take most of the cores from both.
        const auto stopped = medians(3, {gdb, queues});
        print_ratio("  queues, with the ranks stopped", stopped[1], stopped[0]);
    }
}

void bench_long_queues() {
    print_heading("Long queues, 4 ranks", "sdebug queues", "1 operation a rank");
    std::optional<Milliseconds> floor;
    for (const int count : {1, 10'000, 20'000, 40'000}) {
        const BenchJob job(fmt::format("-N4 --mpi=pmix --export=ALL,RECEIVES={} halo many", count), 4);
        output_of("sdebug stop " + job.step);
        const Milliseconds time = medians(5, {job.quietly(whole("sdebug queues " + job.step))})[0];
        if (floor) print_ratio(fmt::format("{} operations a rank", count), time, *floor);
        floor = floor.value_or(time);
    }
}

/// In a ring each rank sends to the next. With wildcards each receives from any. In a barrier each waits for
/// the next, and the last is elsewhere.
Evidence simulated_hang(std::string_view shape, Rank ranks) {
    Evidence evidence{ranks};
    for (Rank rank = 0; rank < ranks; ++rank) {
        Operation operation{.peer = static_cast<std::int32_t>((rank + 1) % ranks),
                            .tag = 7,
                            .awaited = Operation::Awaited::perhaps};
        std::string call = "MPI_Recv";
        if (shape == "ring") std::tie(call, operation.queue) = std::pair("MPI_Send", Queue::send);
        if (shape == "wildcards") operation.peer = Operation::any;
        if (shape == "barrier" && rank + 1 < ranks)
            std::tie(call, operation.kind) = std::pair("MPI_Barrier", Operation::Kind::part_of_collective);
        evidence.looks.push_back(
            {rank, {{{0, "MPI_COMM_WORLD", RankSet::first(ranks)}}, {operation}}, call, "halo.c:41"});
    }
    return evidence;
}

void bench_analysis() {
    print_heading("Analysis and text, simulated", "1,048,576 ranks", "65,536 ranks");
    for (const std::string_view shape : {"ring", "wildcards", "barrier"}) {
        const auto analysis = [&](Rank ranks) -> Trial {
            return [evidence = simulated_hang(shape, ranks)] {
                const Stopwatch watch;
                const std::string text = as_text(DeadlockReport{{}, Missing(), evidence, diagnose(evidence)});
                if (text.find("cycle: 0") == std::string::npos) throw Error("no cycle in {}", text);
                return watch.elapsed();
            };
        };
        const auto times = medians(3, {analysis(1 << 20), analysis(1 << 16)});
        print_ratio(shape, times[0], times[1]);
    }
}

}  // namespace

void bench_queues() {
    bench_against_gdb();
    bench_long_queues();
    bench_analysis();
}

}  // namespace debugger_stop::testing
