// sdebug queues against gdb on each rank, and the search for deadlocks among simulated ranks.

#include <map>

#include <fmt/format.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/formats/deadlock.hpp"
#include "debugger_stop/protocol/snapshot_builder.hpp"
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
/// the next, and the last is elsewhere. In the strided shapes each odd rank receives from the next odd one,
/// or from any, and the even ones are in MPI_Finalize, or receive from any even one.
RankActivity simulated_wait(std::string_view shape, Rank rank, Rank ranks) {
    const bool is_strided = shape.starts_with("strided");
    if (shape == "strided finalize" && rank % 2 == 0) return {rank, {}, "MPI_Finalize"};
    Operation operation{.peer = static_cast<std::int32_t>((rank + (is_strided ? 2 : 1)) % ranks),
                        .tag = 7,
                        .awaited = Operation::Awaited::perhaps};
    std::string call = "MPI_Recv";
    if (shape == "ring") std::tie(call, operation.queue) = std::pair("MPI_Send", Queue::send);
    if (shape.ends_with("wildcards")) operation.peer = Operation::any;
    if (shape == "barrier" && rank + 1 < ranks)
        std::tie(call, operation.kind) = std::pair("MPI_Barrier", Operation::Kind::part_of_collective);
    return {rank, {{{0, "MPI_COMM_WORLD", is_strided ? 2 + rank % 2 : 1}}, {operation}}, call};
}

/// The encoded answers of nodes with 128 ranks each.
std::vector<std::pair<Placement, std::string>> simulated_answers(std::string_view shape, Rank ranks) {
    constexpr Rank ranks_per_node = 128;
    Activities blank;
    for (const auto& [first, stride] : {std::pair(0U, 1U), {0, 2}, {1, 2}}) {
        RankSet senders;
        for (Rank rank = first; rank < ranks; rank += stride) senders.insert(rank);
        blank.rank_sets.add(PackedRankSet::of(senders));
    }
    std::vector<std::pair<Placement, std::string>> answers;
    for (Rank first = 0; first < ranks; first += ranks_per_node) {
        const Placement node{fmt::format("n{}", first), RankSet({{first, first + ranks_per_node - 1}})};
        Activities activities = blank;
        for (const Rank rank : node.ranks.to_vector())
            activities.ranks.push_back(simulated_wait(shape, rank, ranks));
        answers.emplace_back(node, encode<AgentMessage>(Answer{std::move(activities), node.ranks}));
    }
    return answers;
}

void bench_analysis() {
    print_heading("From simulated answers to text and JSON", "1,048,576 ranks", "131,072 ranks");
    for (const std::string_view shape :
         {"ring", "wildcards", "barrier", "strided finalize", "strided wildcards"}) {
        std::map<Rank, std::size_t> json_sizes;
        const auto analysis = [&](Rank ranks) -> Trial {
            return [&, ranks, answers = simulated_answers(shape, ranks)] {
                const Stopwatch watch;
                SnapshotBuilder builder({.rank_count = ranks});
                for (const auto& [node, answer] : answers)
                    builder.add(node, std::get<Answer>(decode<AgentMessage>(answer)));
                const Snapshot snapshot = std::move(builder).finish({});
                const Diagnosis diagnosis = diagnose(snapshot);
                const std::string text = deadlock_text(snapshot, diagnosis);
                if (!text.contains("cycle: ")) throw Error("no cycle in {}", text);
                json_sizes[ranks] = deadlock_json(snapshot, diagnosis).size();
                return watch.elapsed();
            };
        };
        const auto times = medians(1, {analysis(1 << 20), analysis(1 << 17)});
        print_ratio(shape, times[0], times[1]);
        fmt::print("      bytes of JSON: {} and {}\n", json_sizes[1 << 20], json_sizes[1 << 17]);
    }
}

}  // namespace

void bench_queues() {
    bench_against_gdb();
    bench_long_queues();
    bench_analysis();
}

}  // namespace debugger_stop::testing
