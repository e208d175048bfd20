// sdebug stacks against the tools that people loop over their ranks.

#include "debugger_stop/formats/stacks.hpp"

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include "debugger_stop/protocol/snapshot_builder.hpp"
#include "debugger_stop/slurm/api.hpp"
#include "tests/bench/measure.hpp"

namespace debugger_stop::testing {
namespace {

struct Load {
    const char* label;
    int ranks;
    const char* options;
    const char* program;
    const char* arguments;
    bool with_gdb = false;
};

/// A peer on every rank, through one overlapping step, two at a time on each node.
Trial on_every_rank(const BenchJob& job, const Load& load, const std::string& peer) {
    output_of(fmt::format(
        "printf '#!/bin/sh\\npgrep -x {0} | xargs -P 2 -n 1 {1} -p >/dev/null 2>&1\\nexit 0\\n' >'peer {1}'; "
        "chmod +x peer*; mv 'peer {1}' peer-{2}",
        load.program, peer, peer.size()));
    return job.quietly(whole(job.on_each_node(fmt::format("./peer-{}", peer.size()))));
}

void bench_load(const Load& load) {
    const BenchJob job(fmt::format("-N4 --ntasks-per-node={} {} {} {}", load.ranks / 4, load.options,
                                   load.program, load.arguments),
                       load.ranks);
    const std::string stacks = "sdebug stacks " + job.step;
    std::vector<Trial> trials{job.quietly(whole(stacks)), job.quietly(whole(stacks + " --no-lines")),
                              on_every_rank(job, load, "eu-stack -n 0")};
    // On many ranks it takes many seconds, and runs once.
    const Trial with_lines = on_every_rank(job, load, "eu-stack -n 0 -s -i");
    const bool has_few_ranks = load.ranks <= 8;
    if (has_few_ranks) trials.push_back(with_lines);
    const auto quick = medians(has_few_ranks ? 21 : 11, trials);
    print_ratio(fmt::format("{}: eu-stack -s -i", load.label), quick[0],
                has_few_ranks ? quick[3] : with_lines());
    print_ratio("    --no-lines: eu-stack", quick[1], quick[2]);
    if (load.with_gdb)
        print_ratio("    default: gdb -batch", quick[0],
                    on_every_rank(job, load, "gdb -batch -ex \"thread apply all bt\"")());
    fmt::print("      pause in microseconds: {}\n",
               output_of(stacks + " -f json | grep -Eo '\"median[^}]*'"));
}

void bench_agent_memory() {
    const BenchJob job("-w n1 -n8 --mpi=pmix solver hang", 8);
    Command stacks(words("sdebug stacks --full --samples 40 " + job.step));
    const std::string peak =
        on_node("n1", "sleep 3.5; awk '/VmHWM/ {print $2}' /proc/$(pgrep -x sdebug-agent)/status");
    stacks.finish();
    fmt::print("  An agent on the large C++ program, with --full: {} kB resident at its peak\n", peak);
}

/// From the agents' encoded answers to the printed tree. Every fourth rank waits elsewhere, which keeps rank
/// sets long.
void bench_merging() {
    constexpr Rank nodes = 8192;
    constexpr Rank ranks_per_node = 128;
    std::vector<std::pair<Rank, std::string>> answers;
    for (Rank node = 0; node < nodes; ++node) {
        StackMerger merger;
        std::vector<std::uint32_t> frames(12);
        for (int depth = 0; depth < 12; ++depth)
            frames[depth] =
                merger.intern({fmt::format("function_{}", depth), "/src/app.c", depth + 1, "/bin/app"});
        for (Rank rank = node * ranks_per_node; rank < (node + 1) * ranks_per_node; ++rank) {
            frames.back() = merger.intern({rank % 4 == 3 ? "MPI_Recv" : "MPI_Barrier"});
            merger.add({rank}, true, frames);
        }
        answers.emplace_back(node, encode<AgentMessage>(Answer{Stacks{merger.result()}, RankSet::all()}));
    }
    std::shuffle(answers.begin(), answers.end(), std::mt19937(1));

    slurm::initialize();
    const Stopwatch watch;
    SnapshotBuilder builder({});
    for (const auto& [node, answer] : answers) {
        builder.add(
            {fmt::format("n{}", node), RankSet({{node * ranks_per_node, (node + 1) * ranks_per_node - 1}})},
            std::get<Answer>(decode<AgentMessage>(answer)));
    }
    const std::size_t size = stacks_text(std::move(builder).finish({})).size();
    fmt::print("  Simulated answers of {} ranks on {} nodes: merged into {} bytes of text in {:.0f} ms\n",
               nodes * ranks_per_node, nodes, size, watch.elapsed().count());
}

}  // namespace

void bench_stacks() {
    print_heading("Stacks, on 4 nodes", "sdebug stacks", "peer");
    for (const Load& load :
         {Load{"256 ranks of 2 threads", 256, "", "waiter", "2", true},
          Load{"the same, unoptimised", 256, "", "waiter-plain", "2"}, Load{"4 ranks", 4, "", "waiter", "2"},
          Load{"1024 ranks", 1024, "", "waiter", "2"}, Load{"32 ranks of 64 threads", 32, "", "waiter", "64"},
          Load{"32 ranks, 500 deep", 32, "", "waiter", "2 500"},
          Load{"8 large C++ MPI ranks", 8, "--mpi=pmix", "solver", "hang"}}) {
        bench_load(load);
    }
    bench_agent_memory();
    bench_merging();
}

}  // namespace debugger_stop::testing
